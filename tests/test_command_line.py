"""The command line, and algorithm files that are run, copied or exported."""

import ast
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import minimarl
from minimarl.algorithms import vdn
from minimarl.cli import main


@pytest.fixture
def shell(capsys):
    def run(line):
        main(shlex.split(line))
        return capsys.readouterr().out

    return run


def python(line, **options):
    return subprocess.run(
        [sys.executable, *shlex.split(line)], check=True, capture_output=True, text=True, **options
    ).stdout


def state(path):
    return minimarl.load(path).weights


def test_listing_does_not_import_torch():
    listed = python(
        "-c \"import sys, minimarl.cli as c; c.main(['list']); assert 'torch' not in sys.modules\""
    )
    assert {"qmix", "predator-prey", "86.26"} <= set(listed.split())


def test_train_eval_watch_and_plot(shell):
    shell(
        "train VDN switch2 --steps 2e3 --lr=3e-3 --recurrent --share false --hidden 8 8 "
        "--env-options full_view=true --env-options clock=true --Out 'my runs'"
    )
    run = minimarl.load(path := "my runs/vdn_switch2_seed0")
    config = run.config
    assert (config.steps, config.lr, config.recurrent, config.share, config.hidden) == (
        2000,
        3e-3,
        True,
        False,
        (8, 8),
    )
    assert run.spec.obs_shape == (6,)
    assert f"team return {run.score:.2f} over 7 episodes" in shell(f"eval '{path}' --episodes 7")
    shell(f"watch '{path}'")
    assert (run.path / "replay.gif").read_bytes().startswith(b"GIF")
    assert f"{run.score:.2f}" in shell("plot 'my runs' -x seconds -o curves.svg --csv scores.csv")
    assert "training time" in Path("curves.svg").read_text()
    assert Path("scores.csv").read_text().startswith("game,algorithm,seeds,mean,ci95")


def test_help_lists_an_algorithms_own_settings(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["train", "qmix", "--help"])
    assert "--mixer-width" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train vdn checkers --lr -1e-3", "lr='-1e-3'"),
        ("train vdn checkers --batchsize 3", "Did you mean 'batch_size'"),
        ("train vdn checkers --out", "--out needs a value"),
        ("train vdn two-step --env climbing", "no --env"),
        ("sweep vdn two-step --grid lr 1e-3", "grid needs names"),
        ("train vdn", "Name an algorithm and a game"),
        ("eval nowhere", "not a run folder"),
        ("plot .", "no run in"),
        ("sweep vdn checkers --seed 1", "seeds="),
        ("export vdn -o x.py --game chekers", "Did you mean 'checkers'"),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(line, message, shell, capsys):
    with pytest.raises(SystemExit, match="2"):
        shell(line)
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_sweep(shell):
    table = shell(
        "sweep iql,vdn climbing --seeds 0 1 --grid lr=1e-3,3e-3 hidden=[[8,8]] --steps 200"
    )
    assert [line.split()[1:4] for line in table.splitlines()[-4:]] == [
        [name, f"lr={lr}", "2"] for name in ("iql", "vdn") for lr in (0.001, 0.003)
    ]


@pytest.mark.slow
def test_ctrl_c_saves_and_says_how_to_go_on(tmp_path):
    command = [sys.executable, "-m", "minimarl", "train", "vdn", "spread", "--steps", "1e9"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not list(tmp_path.glob("runs/vdn*/events*")):
            assert process.poll() is None
            time.sleep(0.05)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    assert (process.returncode, "Traceback" in said) == (130, False)
    assert f"minimarl resume {Path.cwd()}/runs/vdn_spread_seed0" in said
    assert minimarl.load("runs/vdn_spread_seed0").step > 1000


@pytest.mark.slow
def test_the_file_a_copy_and_an_export_all_give_the_librarys_weights(shell):
    Path("my_vdn.py").write_text(
        Path(vdn.__file__).read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n"
    )
    shell("export my_vdn.py -o alone.py --game checkers")
    python(f"{shlex.quote(vdn.__file__)} checkers --steps 3000 --out original")
    python("my_vdn.py checkers --steps 3000 --out copy")
    shell("train my_vdn.py checkers --steps 3000 --out named")
    expected = minimarl.train("vdn", "checkers", steps=3000).weights
    Path("minimarl.py").write_text("raise ImportError('minimarl is not installed here')")
    python("alone.py checkers --steps 3000 --save alone.pt")
    copies = [state(next(Path(out).iterdir())) for out in ("copy", "named")]
    for got in (state("original/vdn_checkers_seed0"), *copies, torch.load("alone.pt")):
        torch.testing.assert_close(got, expected, rtol=0, atol=0)


def test_an_edit_to_a_copy_counts_at_once():
    text = Path(vdn.__file__).read_text(encoding="utf-8")
    for factor in (1, 0):
        edited = text.replace("return masked_mean(", f"return {factor} * masked_mean(")
        Path("mine.py").write_text(edited, encoding="utf-8")
        assert bool(minimarl.train("mine.py", "climbing", steps=2000).history["loss"][-1]) == factor


@pytest.mark.slow
def test_a_subclass_exports_with_its_parents_defaults(shell):
    Path("mine.py").write_text(
        "from minimarl.algorithms.vdn import VDN\n"
        "class Mine(VDN):\n"
        "    def loss(self, batch):\n"
        "        return super().loss(batch._replace(reward=-batch.reward))\n"
    )
    shell("export mine.py -o alone.py --game two-step")
    python("alone.py two-step --steps 2000 --save new/weights.pt")
    expected = minimarl.train("mine.py", "two-step", steps=2000).weights
    torch.testing.assert_close(torch.load("new/weights.pt"), expected, rtol=0, atol=0)


def test_the_export_is_clean_and_never_overwrites_edits(shell):
    shell("export vdn -o mine.py")
    text = Path("mine.py").read_text(encoding="utf-8")
    assert (
        Path(vdn.__file__).read_text(encoding="utf-8").split("class VDN")[1].split("\n\n\n")[0]
        in text
    )
    python("-m ruff check --isolated --select F821,F401,F811 mine.py")
    Path("mine.py").write_text("my edits")
    with pytest.raises(SystemExit):
        shell("export vdn -o mine.py")
    assert Path("mine.py").read_text() == "my edits"


@pytest.mark.slow
def test_an_export_refuses_bad_options_in_a_line_and_closes_its_games(shell):
    shell("export random -o alone.py")
    Path("noisy.py").write_text(
        "import gymnasium\n"
        "def make():\n"
        "    env = gymnasium.make('CartPole-v1')\n"
        "    print('opened')\n"
        "    env.close = lambda: print('closed')\n"
        "    return env\n"
    )
    printed = python("alone.py noisy.py:make --steps 4 --num-envs 2")
    assert printed.count("closed") == printed.count("opened") > 2
    with pytest.raises(subprocess.CalledProcessError) as failure:
        python("alone.py CartPole-v1 --env-options foo")
    assert failure.value.stderr == "env_options='foo': input should be a valid dictionary.\n"


def test_imports_run_one_way():
    allowed = {
        "parts": {"parts"},
        "algorithms": {"parts"},
        "envs": {"envs"},
        "training": {"training", "algorithms", "parts", "envs"},
    }
    for layer, below in allowed.items():
        for path in (Path(minimarl.__file__).parent / layer).glob("*.py"):
            body = [
                node
                for node in ast.parse(path.read_bytes()).body
                if "__name__" not in ast.unparse(getattr(node, "test", ast.Pass()))
            ]
            modules = {
                node.module
                for top in body
                for node in ast.walk(top)
                if isinstance(node, ast.ImportFrom)
            }
            reached = {name.split(".")[1] for name in modules if name.startswith("minimarl.")}
            reached -= {"algorithms"} if path.stem == "aorpo" else set()  # it builds on two
            assert reached <= below | {"errors", "interface", "settings", "user_code"}, path
