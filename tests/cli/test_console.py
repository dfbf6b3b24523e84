from coldaisle.console import stderr


def test_progress_and_errors_keep_a_names_control_characters_as_text(capsys):
    stderr.print("Training zone \x1b[2J\nnext line")
    assert capsys.readouterr().err == "Training zone \\x1b[2J\nnext line\n"
