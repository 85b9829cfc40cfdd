from .errors import InputError as InputError
from .version import __version__ as __version__
