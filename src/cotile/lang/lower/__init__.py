"""Types, shapes and the rules of the language: from the syntax tree to tile IR."""
