"""EtriCA on ROCStories, with the paper's settings."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder


def get_config() -> ConfigDict:
    return ConfigDict(
        dict(
            seed=42,
            data=dict(
                corpus="roc",  # roc | wp
                path=placeholder(str),  # A folder of splits or one file. Unset: download.
                fields=placeholder(str),  # ROLE=NAME,...: the columns or keys to read.
                layout=placeholder(str),  # Of plain text: line | paragraph | section | file
                train_limit=placeholder(int),  # Use only the first stories of the split.
                eval_limit=placeholder(int),  # The same, for validation during training.
                max_sentences=placeholder(int),  # Keep only each story's first sentences,
                max_tokens=placeholder(int),  # and only as many as have this many tokens.
                form="masked",  # masked | lower | natural
                sentence_encoder="sentence-transformers/all-MiniLM-L6-v2",
            ),
            model=dict(
                architecture="etrica",  # etrica | gpt2 | plan_and_write | MODULE:CLASS
                pretrained="facebook/bart-base",  # A hub name or a folder.
                dropout=0.1,
                inputs="separate",  # separate | joined | context | events
                fusion="attention",  # attention | decoder | none
                fusion_scale=0.1,  # Beta, equation 5.
                sentence_margin=0.1,  # Delta, equation 11.
                sentence_weight=0.1,  # Lambda, equation 12.
                order_weight=0.0,  # Of HINT's order loss.
                plan_weight=0.0,  # Of the loss on writing the events from the first sentence.
                recurrent_width=1024,  # Of each direction of plan_and_write's GRU.
                recurrent_layers=3,
            ),
            stages=dict(
                bart_share=0.5,  # Of the steps, for plain BART, before two encoders take over.
                inherit="all",  # What they start from that BART: all | event_encoder
            ),
            train=dict(
                init_from=placeholder(str),  # A run, an exported model or a hub name to start from.
                epochs=5.0,  # Over both stages.
                steps=placeholder(int),  # If set, replaces epochs.
                batch_size=64,  # Stories per step, over all devices.
                accumulation=1,  # Computes a batch in this many parts, to save memory.
                learning_rate=8e-5,  # The peak, after the warm-up. Each stage has its own.
                new_learning_rate=placeholder(float),  # The peak of weights not pretrained.
                warmup_steps=0,
                schedule="linear",  # linear | constant | inverse_sqrt | plateau
                optimizer="adam",  # adam | sgd
                momentum=0.9,  # SGD's, or Adam's beta 1.
                adam_beta2=0.999,
                adam_epsilon=1e-8,
                clip_norm=1.0,
                weight_decay=0.0,  # Decoupled, as in AdamW. Not on norms or biases.
                label_smoothing=0.0,
                freeze=placeholder(str),  # Parameter paths, with commas and *, as in vocabulary.
                patience=placeholder(int),  # Ends a stage this many validations after its best.
                samples=0,  # Validation stories to write at each validation.
                precision="auto",  # auto | float32 | bfloat16
                stories_per_row=4,
                shapes=3,  # At most. More mean less padding and more compiling.
                log_every=50,
                checkpoint_every=500,  # Validates, then saves, unless it has only just saved.
                checkpoint_minutes=5.0,  # Also saves when it has not for this long.
                keep_checkpoints=True,  # False deletes them once the model is exported.
            ),
            parallel=dict(
                mode="jit",  # jit | fsdp | pmap
                platform="auto",  # auto | cpu | gpu | tpu: fail if that is not what JAX finds.
            ),
            decoding=dict(
                do_sample=True,
                top_k=0,  # 0: no limit.
                top_p=0.9,
                temperature=1.0,
                candidates=1,
                num_beams=1,
                length_penalty=1.0,
                no_repeat_ngram_size=0,
                min_new_tokens=0,
                max_new_tokens=100,
            ),
        )
    )


VARIANTS = {
    # The ablations and the baselines of table 1.
    "no_sen": {"model.sentence_weight": 0.0},
    "no_cm": {"model.fusion": "none"},
    "no_leading": {"model.inputs": "events"},
    "no_events": {"model.inputs": "context"},
    "bart": {"model.inputs": "joined", "model.sentence_weight": 0.0},
    "hint": {"model.inputs": "joined", "model.order_weight": 1.0},
    "gpt2": {"model.architecture": "gpt2", "model.pretrained": "openai-community/gpt2"},
    "plan_and_write": {"model.architecture": "plan_and_write", "model.dropout": 0.2},
    # Beyond the paper: the same model also learns to plan.
    "planner": {"model.plan_weight": 0.5},
    # Names, case and punctuation as written.
    "natural": {"data.form": "natural"},
    # Small random models: seconds, and no download.
    "tiny": {
        "data.path": "@sample",
        "data.sentence_encoder": "@tiny-bert",
        "model.pretrained": "@tiny-bart",
        "train.steps": 20,
        "train.batch_size": 8,
        "train.learning_rate": 3e-3,
        "train.shapes": 1,
        "train.log_every": 1,
        "train.checkpoint_every": 10,
        "decoding.max_new_tokens": 48,
    },
    # Real weights on the bundled sample: minutes.
    "demo": {
        "data.path": "@sample",
        "train.steps": 60,
        "train.batch_size": 8,
        "train.learning_rate": 1e-4,
        "train.warmup_steps": 3,
        "train.shapes": 1,
        "train.log_every": 5,
    },
    # Real weights and data, for two cores.
    "cpu": {
        "data.train_limit": 4800,
        "data.eval_limit": 128,
        "train.epochs": 1.0,
        "train.batch_size": 16,
        "train.learning_rate": 1e-4,
        "train.warmup_steps": 10,
        "train.log_every": 10,
        "train.checkpoint_every": 150,
    },
}

# What two variants mean together, applied after both.
COMBINATIONS = {
    ("gpt2", "tiny"): {"model.pretrained": "@tiny-gpt2"},
    ("plan_and_write", "tiny"): {"model.recurrent_width": 16, "model.recurrent_layers": 2},
}
