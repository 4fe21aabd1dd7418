import pytest

from tests.tiny import build_tiny_flags, make_encoder, run_program


@pytest.mark.parametrize(("model_type", "cause"), [(None, "neither a model directory"), ("t5", "has a decoder too")])
def test_invalid_encoder_is_refused_with_the_cause(kind, model_type, cause, tmp_path, capsys):
    encoder = tmp_path / "encoder"
    encoder.mkdir()
    if model_type:
        make_encoder(encoder, model_type, num_decoder_layers=1)
    assert run_program(kind, build_tiny_flags(kind, tmp_path / "out", None, "--encoder", encoder)) == 1
    assert cause in capsys.readouterr().err
