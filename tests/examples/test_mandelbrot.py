def test_the_device_agrees_with_the_host(run_example):
    assert "match the host's" in run_example("mandelbrot").stdout
