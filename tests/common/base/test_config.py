import pytest

from common.base import cli
from common.base.config import default_workdir, flatten, load_config
from common.base.errors import UserError


def parse(*argv):
    return cli.parse_with_config(cli.make_parser(None), argv, "configs/roc.py")[1]


def test_overrides_follow_variants_and_take_the_keys_type():
    config = parse(
        "--config=configs/roc.py:tiny,no_cm",
        *("--config.train.batch_size=3", "--config.train.epochs", "2"),
        *("--config.train.steps=None", "--config.decoding.do_sample=False"),
        "--config.data.path=2024",
    )
    assert (config.train.batch_size, config.train.epochs, config.train.steps) == (3, 2.0, None)
    assert config.decoding.do_sample is False
    assert (config.data.path, config.model.fusion) == ("2024", "none")


def test_the_order_of_variants_does_not_matter():
    first, second = (load_config(f"configs/shgn_roc.py:{v}") for v in ("tiny,sbert", "sbert,tiny"))
    assert first.to_dict() == second.to_dict()
    assert first.data.sentence_encoder == "@tiny-bert"


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--config.train.batchsize=3"], "key train.batchsize; did you mean train.batch_size"),
        (["--config.train=3"], "unknown config key train"),
        (["--config.train.batch_size=many"], "train.batch_size takes int, not 'many'"),
        (["--config.train.batch_size=None"], "train.batch_size takes int"),
        (["--config.decoding.do_sample=maybe"], "takes bool"),
        (["--config.seed"], "needs a value"),
        (["--steps=3"], "unknown argument --steps=3"),
        (["--config=configs/roc.py:huge"], "no variant 'huge'; it has no_sen"),
        (["--config=configs/roc.py:bart,no_events"], "disagree on model.inputs"),
        (["--config=configs/none.py"], "configs/none.py: no such config file"),
    ],
)
def test_mistakes_are_named(argv, message):
    with pytest.raises(UserError, match=message):
        parse("--config=configs/roc.py", *argv)


def test_shipped_configs_are_found_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config("configs/roc.py").train.learning_rate == 8e-5
    assert default_workdir("configs/roc.py:cpu,no_cm") == "runs/roc-cpu-no_cm"


@pytest.mark.parametrize("name", ["roc", "shgn_roc"])
@pytest.mark.parametrize("variant", ["tiny", "demo", "cpu"])
def test_every_config_has_the_common_keys_and_variants(name, variant):
    keys = flatten(load_config(f"configs/{name}.py:{variant}").to_dict())
    common = """seed data.path data.train_limit data.eval_limit model.dropout
        train.epochs train.steps train.batch_size train.log_every train.checkpoint_every
        parallel.mode"""
    assert set(common.split()) <= keys.keys()


def test_given_epochs_win_over_a_variants_steps():
    assert parse("--config=configs/roc.py:tiny", "--config.train.epochs=2").train.steps is None
    both = "--config.train.steps=3", "--config.train.epochs=2"
    assert parse("--config=configs/roc.py:tiny", *both).train.steps == 3
