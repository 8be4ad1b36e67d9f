"""Events: finding them in text, and planning new ones."""

PLANNERS = "graph", "model"
PLANNER_HELP = "what plans the events (default: the model if it has learned to, else the graph)"
