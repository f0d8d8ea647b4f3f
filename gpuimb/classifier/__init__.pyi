from .imbalanced import ImbalancedClassifier as ImbalancedClassifier
from .models import MODELS as MODELS
