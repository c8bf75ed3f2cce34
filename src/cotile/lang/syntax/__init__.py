"""The syntax tree, and the parser: one function for each rule of the grammar."""
