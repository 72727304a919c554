"""Follow names from file to file, and keep just the definitions and methods that are reached."""

import ast
import importlib.util
import inspect
from dataclasses import dataclass, field
from pathlib import Path

from minimarl.errors import UsageError

type Import = tuple[str, str]  # ("import", "numpy as np") or ("from torch import", "nn")


@dataclass(eq=False)
class Piece:
    """A top-level statement, or one method of a class, with the comments above it."""

    lines: list[str]
    nodes: list[ast.AST]
    names: set[str]  # what it defines
    methods: list[Piece] = field(default_factory=list)


def defined_by(node: ast.AST) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
    return {each.id for each in names if isinstance(each.ctx, ast.Store)}


def is_main_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)


def is_protocol(node: ast.ClassDef) -> bool:
    return "Protocol" in map(ast.unparse, node.bases)


class Source:
    """A file as imports and pieces. With `whole`, classes are not taken apart."""

    def __init__(self, path: Path, whole: bool = False) -> None:
        text = importlib.util.decode_source(path.read_bytes())
        tree, self.lines = ast.parse(text), text.split("\n")
        self.path, self.doc = path, ast.get_docstring(tree) or ""
        self.borrowed: dict[str, tuple[str, str]] = {}  # name: a module of ours, and its name there
        self.renamed: dict[str, str] = {}  # what another file imports `as` something else
        self.imports: dict[str, Import] = {}
        self.pieces: list[Piece] = []
        end = 0
        for node in tree.body:
            start, end = end, node.end_lineno or end
            if isinstance(node, ast.Import | ast.ImportFrom):
                self.note_import(node)
            elif isinstance(node, ast.ClassDef) and not whole and is_protocol(node):
                self.imports["Any"] = "from typing import", "Any"  # only a type checker needs more
                self.pieces.append(Piece([f"{node.name} = Any"], [ast.Name("Any")], {node.name}))
            elif isinstance(node, ast.ClassDef) and not whole:
                self.pieces.append(self.take_apart(node, start))
            elif not (node is tree.body[0] and self.doc) and not is_main_block(node):
                self.pieces.append(Piece(self.lines[start:end], [node], defined_by(node)))

    def take_apart(self, node: ast.ClassDef, start: int) -> Piece:
        head, end = Piece([], [*node.decorator_list, *node.bases], {node.name}), node.lineno
        head.lines += self.lines[start:end]
        for member in node.body:
            start, end = end, member.end_lineno or end
            if isinstance(member, ast.FunctionDef):
                head.methods.append(Piece(self.lines[start:end], [member], {member.name}))
            else:
                head.lines += self.lines[start:end]
                head.nodes.append(member)
        return head

    def note_import(self, node: ast.Import | ast.ImportFrom) -> None:
        module = getattr(node, "module", None)
        for alias in node.names:
            name = alias.asname or alias.name.split(".")[0]
            if (module or alias.name).split(".")[0] != "minimarl":
                self.imports[name] = (
                    f"from {module} import" if module else "import",
                    ast.unparse(alias),
                )
            elif module and "." in module:
                self.borrowed[name] = module, alias.name
            else:
                raise UsageError(
                    f"To be exported, `{ast.unparse(node)}` must be written as `from "
                    "minimarl.some.module import name`."
                )


def clash(name: str) -> UsageError:
    return UsageError(f"In one file, {name!r} would mean two things. Rename yours.")


class Bundle:
    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}
        self.kept: dict[Piece, Source] = {}
        self.imports: dict[str, Import] = {}
        self.owners: dict[str, Source] = {}
        self.attributes = {"forward", "close"}  # which PyTorch and `closing` call

    def module(self, name: str) -> Source:
        if name not in self.sources:
            self.sources[name] = Source(Path(inspect.getfile(importlib.import_module(name))))
        return self.sources[name]

    def take(self, source: Source, piece: Piece) -> None:
        if piece in self.kept:
            return
        self.kept[piece] = source
        for node in (each for top in piece.nodes for each in ast.walk(top)):
            if isinstance(node, ast.Name):
                self.need(source, node.id)
            elif isinstance(node, ast.Attribute):
                self.attributes.add(node.attr)

    def need(self, source: Source, name: str) -> None:
        if name in source.borrowed:
            module, there = source.borrowed[name]
            self.need(self.module(module), there)
        if name in source.imports:
            self.imports.setdefault(name, source.imports[name])
            if name in self.owners or self.imports[name] != source.imports[name]:
                raise clash(name)
        for piece in source.pieces:
            if name in piece.names:
                shown = source.renamed.get(name, name)
                if shown in self.imports or self.owners.setdefault(shown, source) is not source:
                    raise clash(shown)
                self.take(source, piece)

    def take_called_methods(self) -> None:
        """A method is kept if any kept code uses an attribute of its name."""
        count = 0
        while count < (count := len(self.kept)):
            for piece, source in list(self.kept.items()):
                for method in piece.methods:
                    if method.names <= self.attributes or min(method.names).startswith("__"):
                        self.take(source, method)

    def in_order(self, source: Source, done: list[Source]) -> list[Source]:
        """Add a file to `done`, after the files that it imports, and note what it renames."""
        if source not in done:
            for name, (module, there) in source.borrowed.items():
                if name != there:
                    self.module(module).renamed[there] = name
                self.in_order(self.module(module), done)
            done.append(source)
        return done
