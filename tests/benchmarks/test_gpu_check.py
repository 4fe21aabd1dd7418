from benchmarks import gpu_check


def test_check_runs_on_the_cpu_at_tiny_size(capsys):
    assert gpu_check.main(["--device", "cpu", "--tiny"]) == 0
    output = capsys.readouterr().out
    assert output.count("validation F1") == len(gpu_check.RUNS)
    assert "pytorch-crf" in output and "bare encoder" in output
