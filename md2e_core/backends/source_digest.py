"""A hash of what code does, for cache keys. Comments, docstrings and layout do not count."""

import ast
import hashlib
from functools import cache
from pathlib import Path


@cache
def source_digest(*files: Path) -> str:
    trees = [ast.parse(file.read_bytes()) for file in files]
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return hashlib.sha256("".join(map(ast.dump, trees)).encode()).hexdigest()
