def test_the_device_agrees_with_the_host(run_example):
    result = run_example("mandelbrot", command=("run", "--stats"))
    assert "@@@@@@@@" in result.stdout
    assert "match the host's" in result.stdout
    assert "mandelbrot" in result.stderr
