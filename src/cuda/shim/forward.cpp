// An installed libcuda.so, which only needs libcuda.so.1: dlsym searches that too. A wheel would
// turn a link into a copy, and so into a second driver.
