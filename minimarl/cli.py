"""The command line. Heavy imports wait until a command needs them."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import minimarl
from minimarl.algorithms import ALGORITHMS
from minimarl.envs.catalogue import GAMES
from minimarl.errors import TrainingError, UsageError

GAME_HELP = "a built-in name, a PettingZoo or Gymnasium id, module:factory or file.py:factory"
TRAIN_HELP = """usage: minimarl train ALGORITHM GAME [--setting value ...]

  ALGORITHM             a name from `minimarl list`, or your own file.py
  GAME                  {game}
  --env-options A=1 ..  the game's options
  --preset NAME         a named set of settings, in place of the tuned defaults
  --out FOLDER          where run folders go (runs)
  --init RUN            begin with that run's weights
  --quiet               print nothing
"""
SWEEP_HELP = """usage: minimarl sweep ALGORITHM[,...] GAME[,...] [--setting value ...]

  --seeds 0 1 2         the seeds (0 1 2)
  --grid lr=1e-3,3e-3 . values to sweep, for any number of settings
  --workers N           processes (one for each core)
  --scheduler ADDRESS   train on a Dask cluster instead

Other flags are those of `minimarl train`. Running a sweep again does only what is missing.
"""


def list_names(args: argparse.Namespace) -> None:
    print("Algorithms")
    for name, (_, summary) in ALGORITHMS.items():
        print(f"  {name:<19}{summary}")
    print(f"\n{'Games':<62}{'random':>7}{'best':>7}")
    for name, game in GAMES.items():
        best = "" if game.best is None else f"{game.best:g}"
        print(f"  {name:<19}{game.summary:<41}{game.random:>7.1f}{best:>7}".rstrip())
    print("\nAlso any PettingZoo or Gymnasium id, module:factory or file.py:factory.")


def describe_settings(algorithm: Any) -> None:
    from minimarl.settings import describe
    from minimarl.training.algorithm import AlgorithmChoice
    from minimarl.training.plan import Tracking

    choice = AlgorithmChoice(algorithm)
    print(f"Settings of {choice.name}, with their general defaults:")
    print(describe(choice.source["Config"]), describe(Tracking), sep="\n")
    print(f"\nPresets: {', '.join(choice.source.get('PRESETS', {})) or 'none'}")
    print(f"Tuned defaults for: {', '.join(choice.source.get('TUNED', {})) or 'none'}")


def names_and_settings(words: Sequence[Any], usage: str) -> tuple[Any, str, dict[str, Any]]:
    """Split `ALGORITHM GAME --setting value ...`. Which settings exist depends on the algorithm."""
    first_flag = next((i for i, word in enumerate(words) if str(word).startswith("-")), len(words))
    names = words[:first_flag]
    if "-h" in words or "--help" in words:
        print(usage)
        if names and "," not in str(names[0]):
            describe_settings(names[0])
        raise SystemExit(0)
    if len(names) != 2:
        raise UsageError(
            f"Name an algorithm and a game, then the settings.\n{usage.splitlines()[0]}"
        )
    from minimarl.settings import parse_flags

    settings = parse_flags(words[2:])
    if twice := settings.keys() & {"algorithm", "algorithms", "env", "envs"}:
        raise UsageError(f"There is no --{min(twice)} here.\n{usage.splitlines()[0]}")
    return names[0], names[1], settings


def train(words: Sequence[Any]) -> None:
    algorithm, game, settings = names_and_settings(words, TRAIN_HELP.format(game=GAME_HELP))
    minimarl.train(algorithm, game, **settings)


def sweep(words: Sequence[str]) -> None:
    algorithms, games, settings = names_and_settings(words, SWEEP_HELP)
    from minimarl.settings import literal

    def listed(value: Any) -> Any:
        value = literal(value)
        return value.split(",") if isinstance(value, str) else value

    if isinstance(grid := settings.get("grid"), dict):
        settings["grid"] = {name: listed(values) for name, values in grid.items()}
    settings["seeds"] = listed(settings.get("seeds", "0,1,2"))
    with ExitStack() as stack:
        if (address := settings.pop("scheduler", None)) is not None:
            from minimarl.training.remote import dask_executor

            if not isinstance(address, str):
                raise UsageError("--scheduler needs one address, such as tcp://127.0.0.1:8786.")
            settings["executor"] = stack.enter_context(dask_executor(address))
        runs = minimarl.sweep(algorithms.split(","), games.split(","), **settings)
    if runs:
        print(minimarl.scores(runs))
    if runs.failures:
        raise SystemExit(1)


def resume(args: argparse.Namespace) -> None:
    run = minimarl.resume(args.run, env=args.env, algorithm=args.algorithm, device=args.device)
    print(run)


def open_run(args: argparse.Namespace) -> tuple[minimarl.Run, dict[str, Any]]:
    """--env supplies the user's own game again, with its saved options, or else names another."""
    from minimarl.settings import flag_value

    run = minimarl.load(
        args.run, env=args.env, algorithm=args.algorithm, device=args.device or "cpu"
    )
    options = None if args.env_options is None else flag_value("env_options", args.env_options)
    other = None if "env" in run.record.own_code else args.env
    return run, {"env": other, "env_options": options, "seed": args.seed, "sample": args.sample}


def evaluate(args: argparse.Namespace) -> None:
    from minimarl.settings import flag_value, literal

    run, game = open_run(args)
    game["teams"] = literal(flag_value("teams", args.teams)) if args.teams else None
    print(run.evaluate(args.episodes, scoring=args.scoring, episode_cap=args.episode_cap, **game))


def watch(args: argparse.Namespace) -> None:
    run, game = open_run(args)
    animation = run.watch(**game)
    print(f"{animation.caption}; saved as {animation.save(args.output or run.path / 'replay.gif')}")


def plot(args: argparse.Namespace) -> None:
    from minimarl.training.files import write
    from minimarl.training.groups import gather

    runs, output = gather(args.runs), Path(args.output).expanduser()
    figure, table = minimarl.plot(runs, x=args.x, y=args.y), minimarl.scores(runs)
    if output.suffix.lower()[1:] not in figure.canvas.get_supported_filetypes():
        raise UsageError(f"A figure is saved as .png, .svg or .pdf, not as {output.name!r}.")
    if args.csv:
        table.to_csv(args.csv)
    figure.savefig(picture := io.BytesIO(), dpi=150, format=output.suffix[1:])
    write(output, picture.getvalue())
    print(f"{table}\nFigure saved as {output}")


def export(args: argparse.Namespace) -> None:
    from minimarl.training.export import export

    path = export(args.algorithm, args.output, game=args.game, overwrite=args.force)
    game = {None: "CartPole-v1", "atari": "atari/pong-v3"}.get(args.game, args.game)
    print(f"Wrote {path}. Try: python {path} {game} --steps 20000")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="minimarl", description=minimarl.__doc__, suggest_on_error=True
    )
    parser.add_argument("--version", action="version", version=minimarl.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, action: Callable[..., None], help: str, opens_run: bool = False
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=help, description=help)
        sub.set_defaults(action=action)
        if opens_run:
            sub.add_argument("run", help="a run folder")
            sub.add_argument("--env", help=f"the game, if it is your own: {GAME_HELP}")
            sub.add_argument("--algorithm", help="the algorithm's file, if it is your own")
            sub.add_argument("--device", help="a PyTorch device")
        return sub

    command("list", list_names, "name the algorithms and built-in games")
    command("train", train, "train an algorithm on a game")
    command("resume", resume, "take an interrupted run to its planned end", opens_run=True)
    scoring = command("eval", evaluate, "score a run's policy", opens_run=True)
    scoring.add_argument("--episodes", default=100, help="how many to play (100)")
    scoring.add_argument("--scoring", help="team or seats")
    scoring.add_argument("--teams", nargs="+", metavar="NAME=AGENT,AGENT", help="the sides")
    scoring.add_argument("--episode-cap", help="steps after which an episode is stopped")
    watching = command("watch", watch, "save an animation of one episode", opens_run=True)
    watching.add_argument("-o", "--output", help=".gif, .png or .webp (RUN/replay.gif)")
    for sub in (scoring, watching):
        sub.add_argument("--seed", help="decides the episodes")
        sub.add_argument("--sample", nargs="?", const=True, help="true or false (as it was scored)")
        sub.add_argument(
            "--env-options",
            nargs="+",
            action="extend",
            metavar="NAME=VALUE",
            help="in place of the run's",
        )
    command("sweep", sweep, "train many runs at once")
    plotting = command("plot", plot, "draw learning curves and print final scores")
    plotting.add_argument("runs", nargs="+", help="run folders, or folders of them")
    plotting.add_argument("-x", "--x", default="step", help="a history column (step)")
    plotting.add_argument("-y", "--y", default="return", help="a history column (return)")
    plotting.add_argument("-o", "--output", default="plot.png", help="the figure (plot.png)")
    plotting.add_argument("--csv", help="also save the table of scores here")
    exporting = command("export", export, "write an algorithm as one file that needs no minimarl")
    exporting.add_argument("algorithm", help="a name, or your own file.py")
    exporting.add_argument("-o", "--output", required=True, help="the file to write")
    exporting.add_argument("--game", help="a built-in game to include, or atari for its pipeline")
    exporting.add_argument("--force", action="store_true", help="replace the file if it exists")
    return parser


def main(argv: Sequence[Any] | None = None) -> None:
    words = sys.argv[1:] if argv is None else list(argv)
    atexit.register(gc.freeze)  # or Python spends half a second collecting PyTorch as it ends
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows console has no γ or λ
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if words[:1] in (["train"], ["sweep"]):
            (train if words[0] == "train" else sweep)(words[1:])
        else:
            args = make_parser().parse_args(words)
            args.action(args)
    except (UsageError, TrainingError, OSError) as error:
        print(f"minimarl: {error}", file=sys.stderr)
        raise SystemExit(2 if isinstance(error, UsageError) else 1) from None
    except KeyboardInterrupt as interrupt:
        print(str(interrupt) or "Interrupted.", file=sys.stderr)
        raise SystemExit(128 + getattr(interrupt, "signal_number", 2)) from None


def run_file(learner: type) -> None:
    """What an algorithm file does when run as a script: `python vdn.py GAME --setting value`."""
    main(["train", learner, *sys.argv[1:]])
