from .contenders import DEFAULT_MODELS as DEFAULT_MODELS
from .contenders import DEFAULT_TECHNIQUES as DEFAULT_TECHNIQUES
from .result import Comparison as Comparison
from .result import load as load
from .run import compare as compare
