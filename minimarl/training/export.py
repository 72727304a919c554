"""Write an algorithm, and what it needs of the library's own source, as one file."""

import ast
import inspect
import itertools
import re
import sys
from collections import defaultdict
from pathlib import Path

from minimarl import __version__
from minimarl.envs.catalogue import GAMES
from minimarl.errors import UsageError, match
from minimarl.training.algorithm import AlgorithmChoice
from minimarl.training.bundle import Bundle, Import, Piece, Source
from minimarl.training.files import write

LAYERS = {  # each imports only from those before it
    "minimarl": "Errors, settings, and what games and algorithms know of each other",
    "parts": "The algorithm's parts",
    "algorithms": "Methods that it builds on",
    "envs": "Games",
    "training": "The loop and the command line",
}
PLAIN_DOCSTRING = re.compile(r' +"""[^\[]*"""')
BANNER = f"# {'=' * 41} THE ALGORITHM {'=' * 41}"


def package_of(statement: Import) -> str:
    return " ".join(statement).split()[1].split(".")[0]


def import_lines(imports: list[Import]) -> list[str]:
    grouped: defaultdict[tuple[bool, bool, bool, str], list[str]] = defaultdict(list)
    for head, what in sorted(imports):
        outside = package_of((head, what)) not in sys.stdlib_module_names
        grouped["__future__" not in head, outside, head != "import", head].append(what)
    return [f"{head} {', '.join(names)}" for (*_, head), names in sorted(grouped.items())]


def drop_tuning_for(games: set[str], method: Source) -> None:
    """Defaults for a built-in game that is not in the file could never apply."""
    for piece in method.pieces:
        rows = getattr(piece.nodes[0], "value", None)
        if piece.names == {"TUNED"} and isinstance(rows, ast.Dict):
            first = (getattr(piece.nodes[0], "end_lineno", 0) or 0) - len(piece.lines)
            for key, row in reversed(list(zip(rows.keys, rows.values, strict=True))):
                on_its_own_lines = key and key.lineno > rows.lineno and key.col_offset == 4
                if (
                    on_its_own_lines
                    and isinstance(key, ast.Constant)
                    and games & set(str(key.value).split())
                ):
                    del piece.lines[key.lineno - 1 - first : (row.end_lineno or 0) - first]


def tight(piece: Piece, has_methods: bool = False) -> list[str]:
    """No blank lines, and no one-line docstring unless it gives shapes or is the whole body."""
    lines = [line for line in piece.lines if line]
    body = None if has_methods else lines[-1]
    return [line for line in lines if line == body or not PLAIN_DOCSTRING.fullmatch(line)]


def support(bundle: Bundle, source: Source) -> str:
    """What is kept of one of the library's files, set tightly."""
    blocks = []
    for piece in source.pieces:
        if piece in bundle.kept:
            methods = [tight(each) for each in piece.methods if each in bundle.kept]
            blocks.append("\n".join(itertools.chain(tight(piece, bool(methods)), *methods)))
    gaps = [
        "\n\n" if "\n" in above + below else "\n" for above, below in itertools.pairwise(blocks)
    ]
    text = "".join(block + gap for block, gap in zip(blocks, [*gaps, ""], strict=False))
    return re.sub(r"(?<![.\w])\w+", lambda word: source.renamed.get(word[0], word[0]), text)


def layer(bundle: Bundle, order: list[Source], folder: str) -> str:
    texts = [support(bundle, each) for each in order if each.path.parent.name == folder]
    body = "\n\n".join(filter(None, texts))
    return body and f"# ---- {LAYERS[folder]} ----\n{body}"


def join(algorithm: str, game: str | None = None) -> str:
    choice, bundle, games = AlgorithmChoice(algorithm), Bundle(), ""
    method = Source(Path(inspect.getfile(choice.learner)), whole=True)
    roots = {"minimarl.training.bare": "main"}
    game = None if game is None else match("built-in game", game, [*GAMES, "atari"])
    atari = game == "atari" or (game is None and "atari" in choice.source.get("TUNED", {}))
    if atari:
        roots["minimarl.envs.atari"] = "find_any_game"
    elif game is not None:
        module, kind = GAMES[game].where.split(":")
        roots[f"minimarl.envs.{module}"], games = (
            kind,
            f'"{game}": ({kind}, "{game}", "{module}", "built-in")',
        )
    words = {name: {name, entry.family} for name, entry in GAMES.items()}
    order = bundle.in_order(method, [])
    drop_tuning_for(set().union(*words.values()) - words.get(game or "", set()), method)
    for piece in method.pieces:
        bundle.take(method, piece)
        for name in piece.names:
            bundle.need(method, name)
    own = {name for piece in method.pieces for name in piece.names}
    for parent in choice.learner.__mro__[1:]:  # a subclass keeps its parent's settings
        if parent.__module__.startswith("minimarl."):
            for name in choice.source.keys() - own:
                bundle.need(bundle.module(parent.__module__), name)
    bundle.need(method, "annotations")  # from __future__
    for module, name in roots.items():
        bundle.need(bundle.module(module), name)
        bundle.in_order(bundle.module(module), order)
    bundle.take_called_methods()

    imports, kind = import_lines(list(bundle.imports.values())), choice.learner.__name__
    needs = sorted(set(map(package_of, bundle.imports.values())) - sys.stdlib_module_names)
    needs += ["multi-agent-ale-py", "ale-py", "supersuit", "pygame-ce"] * atari
    title = f"{kind} from minimarl {__version__} (MIT licence). It comes last, under THE ALGORITHM."
    finder = ", find_any_game" * atari
    sections = [
        "\n".join([f'"""{title}\nNeeds Python 3.14: pip install {" ".join(needs)}"""', *imports]),
        *(layer(bundle, [each for each in order if each is not method], name) for name in LAYERS),
        "\n".join([BANNER, *(f"# {line}".rstrip() for line in method.doc.splitlines())]),
        "\n".join(line for piece in method.pieces for line in piece.lines).strip("\n"),
        f'if __name__ == "__main__":\n    main({choice.name!r}, {kind}, {{{games}}}{finder})',
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def export(
    algorithm: str, path: str | Path, game: str | None = None, overwrite: bool = False
) -> Path:
    path, data = Path(path).expanduser(), join(algorithm, game).encode()
    if path.exists() and Path(algorithm).exists() and path.samefile(algorithm):
        raise UsageError(f"{path} is the file that is being exported. Name another.")
    if path.exists() and not overwrite and path.read_bytes() != data:
        raise UsageError(
            f"{path} exists, and may hold your edits. Name another file, or add --force."
        )
    write(path, data)
    return path
