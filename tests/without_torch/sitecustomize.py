"""On PYTHONPATH, this hides what only developers install. A process then starts sooner, too."""

from importlib.machinery import PathFinder

HIDDEN = {"pandas", "sklearn", "tensorflow", "torch", "transformers"}
find_spec = PathFinder.find_spec
PathFinder.find_spec = lambda name, *where: None if name in HIDDEN else find_spec(name, *where)
