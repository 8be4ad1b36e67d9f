"""Running a trained model over many stories, and the commands that do."""

DEFAULT_BATCH_SIZE = 256
"""Stories on each device."""

MODEL_HELP = "a run folder, finished or not, an exported model, or its name on the model hub"

EXPORT_FORMATS = "transformers", "storygen"
