__version__: str
from .datasets import make_transactions as make_transactions
