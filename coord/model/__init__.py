"""A trained model and its folder. Neither needs Redis or Ray."""

from coord.model.card import CARD, INTERVALS, LOCK, PREPROCESSOR, PROFILE, Card
from coord.model.model import Model
from coord.model.reading import is_whole, load_model
from coord.model.writing import SavedMember, files
