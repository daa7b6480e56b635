"""The bundled samples: their grammars, and the code that draws rows from them."""
