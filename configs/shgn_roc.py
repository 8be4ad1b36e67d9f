"""SHGN on ROCStories, with the paper's settings."""

from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def get_config() -> ConfigDict:
    return ConfigDict(
        dict(
            seed=42,
            data=dict(
                path=placeholder(str),  # A folder of splits or one file. Unset: download.
                fields=placeholder(str),  # ROLE=NAME,...: the columns or keys to read.
                layout=placeholder(str),  # Of plain text: line | paragraph | section | file
                train_limit=placeholder(int),  # Use only the first stories of the split.
                eval_limit=placeholder(int),  # The same, for validation during training.
                form="lower",  # masked | lower | natural
                conceptnet=placeholder(str),  # Files or folders, with commas. Unset: download.
                node_features="sentence_encoder",  # sentence_encoder | lstm
                sentence_encoder="princeton-nlp/sup-simcse-roberta-base",
                glove=placeholder(str),  # For lstm and the baselines, as glove.6B.300d.txt.
                vocabulary=placeholder(int),  # For the baselines: at most this many words,
                min_count=1,  # each seen this often in training.
            ),
            graph=dict(
                global_node=True,
                words=True,
                knowledge=True,
                max_concepts=32,
                shuffle_knowledge=False,
                lower_case=False,  # Build it from the context in lower case, not as written.
            ),
            model=dict(
                architecture="shgn",  # shgn, a baseline below, or MODULE:CLASS
                backbone="bert",  # bert: a decoder alone | bart: it also reads the context's text
                bert="google-bert/bert-base-uncased",  # A hub name or a folder.
                bart="facebook/bart-base",
                dropout=0.1,
                use_graph=True,
                graph_layers=1,
                graph_heads=8,
                graph_form="paper",  # paper | pyg
                aligned_start=False,  # Start the new weights so that BERT can copy from nodes.
                sentiment_weight=0.1,  # Lambda 1, equation 18.
                clue_weight=0.1,  # Lambda 2.
                # The sizes of the baselines, which their variants set.
                embedding_width=placeholder(int),  # With data.glove, that of its vectors.
                width=placeholder(int),
                layers=placeholder(int),
                heads=placeholder(int),
                head_width=placeholder(int),
                mlp_width=placeholder(int),
                latent_width=placeholder(int),  # T-CVAE's.
                annealing_steps=placeholder(int),  # Over which its KL term's weight rises to 1.
            ),
            train=dict(
                init_from=placeholder(str),  # A run, an exported model or a hub name to start from.
                epochs=15.0,
                steps=placeholder(int),  # If set, replaces epochs.
                batch_size=64,  # Stories per step, over all devices.
                accumulation=1,  # Computes a batch in this many parts, to save memory.
                learning_rate=5e-5,  # The peak, after the warm-up.
                new_learning_rate=placeholder(float),  # The peak of weights not pretrained.
                warmup_steps=1000,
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
                checkpoint_every=1000,  # Validates, then saves, unless it has only just saved.
                checkpoint_minutes=5.0,  # Also saves when it has not for this long.
                keep_checkpoints=True,  # False deletes them once the model is exported.
            ),
            parallel=dict(
                mode="jit",  # jit | fsdp | pmap
                platform="auto",  # auto | cpu | gpu | tpu: fail if that is not what JAX finds.
            ),
            decoding=dict(
                do_sample=False,
                top_k=0,  # 0: no limit.
                top_p=0.9,  # Only where sampling is asked for.
                temperature=1.0,
                candidates=1,
                num_beams=5,
                length_penalty=1.0,
                no_repeat_ngram_size=0,
                min_new_tokens=0,
                max_new_tokens=24,
            ),
        )
    )


# The Transformer has these too: its figures come from MGCN-DP's paper.
_MGCN_DP = {
    "data.min_count": 2,
    "model.embedding_width": 300,
    "model.width": 300,
    "model.layers": 2,
    "model.heads": 6,
    "model.head_width": 64,
    "model.mlp_width": 2048,
    "model.dropout": 0.1,
    "train.epochs": 20.0,
    "train.batch_size": 64,
    "train.learning_rate": 2.5e-4,  # 0.005 over the root of the warm-up.
    "train.warmup_steps": 400,
    "train.schedule": "inverse_sqrt",
    "train.adam_beta2": 0.98,
    "train.adam_epsilon": 1e-9,
    "train.clip_norm": 1e9,  # No clipping.
    "decoding.num_beams": 5,
    "decoding.length_penalty": 0.0,
}

_IE_MSA = {
    "data.vocabulary": 10000,
    "model.embedding_width": 200,
    "model.width": 512,
    "model.layers": 2,
    "model.dropout": 0.0,
    "train.batch_size": 128,
    "train.optimizer": "sgd",
    "train.learning_rate": 0.1,
    "train.warmup_steps": 0,
    "train.schedule": "plateau",
    "train.clip_norm": 5.0,
    "decoding.num_beams": 1,
    "decoding.max_new_tokens": 30,
}

# The systems of table 2, each with its own paper's sizes, optimiser and decoding.
BASELINES: dict[str, dict[str, Any]] = {
    "seq2seq": _IE_MSA,
    "transformer": _MGCN_DP,
    "hlstm": _IE_MSA,
    "ie_msa": _IE_MSA,
    "t_cvae": {
        "data.vocabulary": 20000,
        "model.embedding_width": 300,
        "model.width": 512,
        "model.layers": 6,
        "model.heads": 8,
        "model.head_width": 64,
        "model.mlp_width": 1024,
        "model.latent_width": 64,
        "model.annealing_steps": 20000,
        "model.dropout": 0.15,
        "train.epochs": 20.0,
        "train.batch_size": 64,
        "train.learning_rate": 1e-4,
        "train.warmup_steps": 0,
        "train.schedule": "constant",
        "train.adam_beta2": 0.99,
        "train.adam_epsilon": 1e-9,
        "train.clip_norm": 5.0,
        "decoding.num_beams": 1,
    },
    "plan_and_write": {
        **_IE_MSA,
        "decoding.do_sample": True,
        "decoding.top_p": 1.0,
        "decoding.temperature": 0.3,
    },
    "mgcn_dp": _MGCN_DP,
}

VARIANTS: dict[str, dict[str, Any]] = {
    **{name: {"model.architecture": name, **values} for name, values in BASELINES.items()},
    # The rows of table 3.
    "no_global": {"graph.global_node": False},
    "no_knowledge": {"graph.knowledge": False},
    "no_word": {"graph.words": False, "model.clue_weight": 0.0},
    "sbert": {"data.sentence_encoder": MINILM},
    "lstm": {"data.node_features": "lstm"},
    "no_multitask": {"model.sentiment_weight": 0.0, "model.clue_weight": 0.0},
    "no_sentiment": {"model.sentiment_weight": 0.0},
    "no_clue": {"model.clue_weight": 0.0},
    # A control: each story gets another story's concepts.
    "shuffled_knowledge": {"graph.shuffle_knowledge": True},
    # Beyond the paper: BART reads the graph beside the text. Its baseline has no graph.
    "hybrid": {"model.backbone": "bart"},
    "bart": {
        "model.backbone": "bart",
        "model.use_graph": False,
        "model.sentiment_weight": 0.0,
        "model.clue_weight": 0.0,
    },
    # Small random models: seconds, and no download.
    "tiny": {
        "data.path": "@sample",
        "data.conceptnet": "@sample/triples.tsv",
        "data.sentence_encoder": "@tiny-bert",
        "data.glove": "@tiny-vectors.txt",
        "model.bert": "@tiny-bert",
        "model.bart": "@tiny-bart",
        "model.graph_heads": 2,
        "train.steps": 20,
        "train.batch_size": 8,
        "train.learning_rate": 3e-3,
        "train.warmup_steps": 2,
        "train.shapes": 1,
        "train.log_every": 1,
        "train.checkpoint_every": 10,
    },
    # Real weights on the bundled sample: minutes.
    "demo": {
        "data.path": "@sample",
        "data.conceptnet": "@sample/triples.tsv",
        "data.sentence_encoder": MINILM,
        "model.aligned_start": True,
        "train.steps": 80,
        "train.batch_size": 16,
        "train.learning_rate": 2e-4,
        "train.warmup_steps": 8,
        "train.shapes": 1,
        "train.log_every": 5,
        "decoding.no_repeat_ngram_size": 2,
    },
    # Real weights and data, for two cores.
    "cpu": {
        "data.train_limit": 14400,
        "data.eval_limit": 256,
        "data.sentence_encoder": MINILM,
        "graph.max_concepts": 8,
        "model.dropout": 0.0,  # No story is seen twice.
        "model.aligned_start": True,
        "train.epochs": 1.0,
        "train.batch_size": 32,
        "train.learning_rate": 2e-4,
        "train.warmup_steps": 25,
        "train.shapes": 2,
        "train.log_every": 10,
        "train.checkpoint_every": 150,
    },
}


def _own(name: str) -> dict[str, Any]:
    """Returns a baseline's values of the keys that a budget sets for SHGN's sake."""
    keys = "model.dropout", "train.learning_rate", "train.warmup_steps", "train.batch_size"
    return {key: BASELINES[name][key] for key in keys}


_TINY = {
    "data.min_count": 1,
    "model.embedding_width": 6,
    "model.width": 32,
    "model.layers": 2,
    "model.heads": 2,
    "model.head_width": 8,
    "model.mlp_width": 64,
    "model.latent_width": 4,
    "model.annealing_steps": 10,
    "train.optimizer": "adam",
    "train.schedule": "linear",
    "train.learning_rate": 1e-2,
}

# Two cores manage only a few hundred steps of a paper's sizes, in which SGD learns next to nothing.
_CPU = {
    "data.train_limit": 55000,
    "data.vocabulary": 10000,
    "model.width": 256,
    "model.layers": 2,
    "model.heads": 4,
    "model.mlp_width": 512,
    "model.annealing_steps": 200,
    "model.dropout": 0.0,
    "train.batch_size": 64,
    "train.optimizer": "adam",
    "train.schedule": "linear",
    "train.warmup_steps": 25,
    "train.shapes": 1,
    "train.checkpoint_every": 400,
}
_CPU_EPOCHS_AND_RATES = {
    "seq2seq": (1.5, 4e-3),
    "transformer": (1.5, 1e-3),
    "hlstm": (1.5, 4e-3),
    "ie_msa": (0.5, 4e-3),
    "t_cvae": (0.9, 1e-3),
    "plan_and_write": (1.0, 4e-3),
    "mgcn_dp": (1.5, 1e-3),
}

# What two variants mean together, applied after both.
COMBINATIONS: dict[tuple[str, str], dict[str, Any]] = {
    **{(name, "tiny"): _TINY for name in BASELINES},
    # LSTMs are slower to learn a few stories by heart.
    **{
        (name, "tiny"): {**_TINY, "train.learning_rate": 2e-2, "train.adam_beta2": 0.95}
        for name in ("seq2seq", "hlstm", "plan_and_write")
    },
    **{(name, "demo"): _own(name) for name in BASELINES},
    # A short run must reach the whole KL term too, or the prior learns nothing to write from.
    ("t_cvae", "demo"): {**_own("t_cvae"), "model.annealing_steps": 40},
    **{
        (name, "cpu"): {**_CPU, "train.epochs": epochs, "train.learning_rate": rate}
        for name, (epochs, rate) in _CPU_EPOCHS_AND_RATES.items()
    },
}
