"""From bytes to the tokens of each kernel, and the C++ around them."""
