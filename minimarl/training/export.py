"""Join an algorithm, and just the definitions that it needs, into one file without minimarl."""

import ast
import importlib.util
import inspect
import itertools
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from minimarl import __version__
from minimarl.envs.catalogue import GAMES
from minimarl.errors import UsageError, match
from minimarl.training.algorithm import AlgorithmChoice

PACKAGES = {"PIL": "pillow"}  # where pip's name differs from the module's


class Definition(NamedTuple):
    names: set[str]
    uses: set[str]
    text: str


class Source:
    """A file's top-level statements: imports of minimarl, other imports, and definitions."""

    def __init__(self, path: Path) -> None:
        text = importlib.util.decode_source(path.read_bytes())
        tree, lines = ast.parse(text), text.split("\n")
        self.title, self.doc = path.stem, ast.get_docstring(tree) or ""
        self.borrowed: dict[str, str] = {}  # name: the minimarl module that it comes from
        self.imports: dict[str, tuple[str, str]] = {}  # name: ("from x import" or "import", what)
        self.definitions: list[Definition] = []
        end = 0
        for node in tree.body:
            start, end = end, node.end_lineno or end
            if isinstance(node, ast.Import | ast.ImportFrom):
                self.note_import(node)
            elif not (node is tree.body[0] and self.doc) and not is_main_block(node):
                uses = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
                text = "\n".join(lines[start:end]).strip("\n")
                self.definitions.append(Definition(defined_by(node), uses, text))

    def note_import(self, node: ast.Import | ast.ImportFrom) -> None:
        module = getattr(node, "module", None)
        for alias in node.names:
            name = alias.asname or alias.name.split(".")[0]
            if (module or alias.name).split(".")[0] != "minimarl":
                self.imports[name] = (
                    f"from {module} import" if module else "import",
                    ast.unparse(alias),
                )
            elif module and "." in module and not alias.asname:
                self.borrowed[name] = module
            else:
                raise UsageError(
                    f"To be exported, `{ast.unparse(node)}` must be written as `from "
                    "minimarl.some.module import name`."
                )


def is_main_block(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)


def defined_by(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    return {
        each.id
        for each in ast.walk(node)
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    }


class Bundle:
    """Follows names from file to file, and keeps the definitions that are reached."""

    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}
        self.kept: defaultdict[Source, set[int]] = defaultdict(set)
        self.imports: dict[str, tuple[str, str]] = {}

    def module(self, name: str) -> Source:
        if name not in self.sources:
            self.sources[name] = Source(Path(inspect.getfile(importlib.import_module(name))))
        return self.sources[name]

    def take(self, source: Source, index: int) -> None:
        if index not in self.kept[source]:
            self.kept[source].add(index)
            for name in sorted(source.definitions[index].uses):
                self.need(source, name)

    def need(self, source: Source, name: str) -> None:
        if name in source.borrowed:
            self.need(self.module(source.borrowed[name]), name)
        elif (
            name in source.imports
            and self.imports.setdefault(name, source.imports[name]) != source.imports[name]
        ):
            raise clash(name)
        for index, definition in enumerate(source.definitions):
            if name in definition.names:
                self.take(source, index)

    def in_order(self, source: Source, done: list[Source]) -> list[Source]:
        """Add a file to `done`, after the files that it imports."""
        if source not in done:
            for module in source.borrowed.values():
                self.in_order(self.module(module), done)
            done.append(source)
        return done

    def section(self, source: Source, heading: str) -> str:
        texts = [source.definitions[index].text for index in sorted(self.kept[source])]
        gaps = ["\n\n" if "\n" in a + b else "\n" for a, b in itertools.pairwise(texts)]
        return (
            heading
            + "\n"
            + "".join(text + gap for text, gap in zip(texts, [*gaps, ""], strict=True))
        )

    def check_names(self) -> None:
        taken = set(self.imports)
        for source, indices in self.kept.items():
            names = {name for index in indices for name in source.definitions[index].names}
            if names & taken:
                raise clash(min(names & taken))
            taken |= names

    def import_lines(self) -> list[str]:
        grouped: defaultdict[str, list[str]] = defaultdict(list)
        for head, what in sorted(self.imports.values()):
            grouped[head].append(what)
        lines = [f"import {what}" for what in grouped.pop("import", [])]
        lines += [f"{head} {', '.join(names)}" for head, names in grouped.items()]
        return sorted(
            lines,
            key=lambda line: (
                not line.startswith("from __"),
                package_of(line) not in sys.stdlib_module_names,
            ),
        )


def clash(name: str) -> UsageError:
    return UsageError(
        f"In one file, {name!r} would mean two things. Rename yours, and export again."
    )


def package_of(import_line: str) -> str:
    return import_line.split()[1].split(".")[0]


def join(algorithm: str, game: str | None = None) -> str:
    choice, bundle, games = AlgorithmChoice(algorithm), Bundle(), ""
    method = Source(Path(choice.source["__file__"]))
    for index in range(len(method.definitions)):
        bundle.take(method, index)
    roots = {"minimarl.training.bare": "main"}
    if game is not None:
        game = match("built-in game", game, GAMES)
        module, kind = GAMES[game].where.split(":")
        roots[f"minimarl.envs.{module}"], games = kind, f'"{game}": {kind}'
    order = bundle.in_order(method, [])
    for module, name in roots.items():
        bundle.need(bundle.module(module), name)
        bundle.in_order(bundle.module(module), order)
    bundle.check_names()

    imports = bundle.import_lines()
    needs = sorted(
        {
            PACKAGES.get(name, name)
            for name in map(package_of, imports)
            if name not in sys.stdlib_module_names
        }
    )
    banner = f"# {'=' * 30} THE ALGORITHM {'=' * 30}"
    sections = [
        bundle.section(source, f"# ---- {source.doc.splitlines()[0]}")
        for source in order
        if source is not method and bundle.kept[source]
    ]
    paper = "\n".join(f"# {line}".rstrip() for line in method.doc.splitlines())
    header = (
        f'"""{choice.learner.__name__} in one file, '
        f"exported by minimarl {__version__} (MIT licence).\n\n"
        "The algorithm comes last, under THE ALGORITHM; all that it uses stands above it.\n"
        f'Needs: pip install {" ".join(needs)}\n"""'
    )
    start = f'if __name__ == "__main__":\n    main({choice.name!r}, {choice.learner.__name__}, {{{games}}})'
    return (
        "\n\n".join(
            [
                header,
                "\n".join(imports),
                *sections,
                bundle.section(method, f"{banner}\n{paper}\n"),
                start,
            ]
        )
        + "\n"
    )


def export(
    algorithm: str, path: str | Path, game: str | None = None, overwrite: bool = False
) -> Path:
    path, text = Path(path).expanduser(), join(algorithm, game)
    if path.exists() and not overwrite and path.read_bytes() != text.encode():
        raise UsageError(
            f"{path} exists, and may hold your edits. Name another file, or add --force."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path
