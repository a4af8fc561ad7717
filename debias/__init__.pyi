from .errors import InferenceError as InferenceError
from .estimator import RECIPES as RECIPES
from .interval import Interval as Interval
from .notes import Note as Note
from .program import RULES as RULES
from .propensity import LEARNERS as LEARNERS
from .regression import DebiasedRegression as DebiasedRegression
from .treatment import TreatmentEffect as TreatmentEffect
