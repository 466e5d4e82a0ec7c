"""The `headrace` command."""

import contextlib
import fcntl
import gzip
import json
import os
import pty
import re
import shlex
import signal
import struct
import termios
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import scipy.io
import scipy.sparse
from servers import ROOT, python, wait_until

from headrace import cli

MATRIX = "%%MatrixMarket matrix coordinate real symmetric\n% Made by hand\n2 2 3\n"
MATRIX += "1 1 4.0\n2 1 -1.5\n2 2 2.5\n"
ENDLESS = ("solve", "--grid", "64,64", "1", "--sweeps", 2**60, "-o", "x.npy")


@pytest.fixture
def run(server, tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEADRACE_SERVER", server.address)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(line, *more):
        try:
            status = cli.main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def report(outcome):
    status, output, errors = outcome
    assert (status, errors) == (0, "")
    return json.loads(output, parse_constant=pytest.fail)


def test_the_manuals_commands_run(run, server):
    pytest.importorskip("matplotlib")
    np.save("images.npy", np.ones((1, 1, 32, 32)))
    np.save("table.npy", [1.0, 2.0])
    np.save("rows.npy", [1, 0])
    np.save("b.npy", [5, 2])
    Path("A.mtx.gz").write_bytes(gzip.compress(MATRIX.encode()))
    page = (ROOT / "docs/cli.md").read_text()
    lines = re.findall("^headrace (.*)", re.sub(r"(?<=--server )\S+", server.address, page), re.M)

    assert {line: run("", *shlex.split(line))[::2] for line in lines} == dict.fromkeys(
        lines, (0, "")
    )
    assert np.load("picked.npy").tolist() == [1, 0.5]


def test_a_private_output_stays_private(run):
    Path("x.npy").touch(0o600)
    report(run("gather 7 -o x.npy --json"))
    assert (np.load("x.npy"), Path("x.npy").stat().st_mode & 0o777) == (7, 0o600)


def test_info_names_the_device(run, gpu):
    device = gpu.info().devices[0]

    assert device.model in run("info")[1]
    assert report(run("--json info"))["devices"][0]["name"] == device.name


def test_col2im_undoes_im2col_without_overlaps(run):
    images = np.arange(30.0).reshape(1, 2, 3, 5)
    np.save("x.npy", images)
    window = "--kernel 2 --stride 2,2 --padding 0:1,1:0 --layout rows --json"

    assert report(run(f"im2col x.npy {window} -o p.npy"))["outputs"][0]["shape"] == [1, 6, 8]
    report(run(f"col2im p.npy --size 3x5 {window} -o y.npy"))
    np.testing.assert_array_equal(np.load("y.npy"), images)


def test_gather_takes_files_and_numbers_and_writes_each_result(run):
    np.save("a.npy", np.float32([10, 20, 30]))
    np.save("rows.npy", [2, -1])

    report(run("gather a[i]*s,i a.npy --mode fill i=rows.npy s=0.5 -o u.npy -o v.npy --json"))

    assert (np.load("u.npy").dtype, np.load("u.npy").tolist()) == (np.float32, [15, 0])
    assert np.load("v.npy").tolist() == [2, -1]
    assert "[11. 21. 31.]" in run("gather a+1 a.npy")[1]


def test_solve_reads_matrix_market(run):
    Path("A.mtx").write_text(MATRIX)
    np.save("b.npy", [5, 2])

    assert report(run("solve A.mtx b.npy -o x.npy --json"))["converged"]
    np.testing.assert_allclose(np.load("x.npy"), [2, 2], rtol=1e-6)


def test_columns_of_a_matrix_market_b_are_systems(run):
    scipy.sparse.save_npz("A.npz", scipy.sparse.csc_array([[2, 1], [0, 2]]))
    scipy.io.mmwrite("b.mtx", np.array([[3.0, 2, 1], [2, 0, 2]]))

    report(run("solve A.npz b.mtx -o x.mtx --json"))
    np.testing.assert_allclose(scipy.io.mmread("x.mtx"), [[1, 1, 0], [1, 0, 1]], atol=1e-6)


def test_a_single_row_of_a_matrix_market_b_is_one_system(run):
    Path("A.mtx").write_text(MATRIX)
    scipy.io.mmwrite("b.mtx", np.array([[5.0, 2]]))

    report(run("solve A.mtx b.mtx --x0 b.mtx -o x.npy --json"))
    assert np.load("x.npy").tolist() == pytest.approx([2, 2])


@pytest.mark.parametrize("argument", ["b.mtx", "1 --x0 b.mtx"])
@pytest.mark.parametrize(("rows", "columns"), [(3, 1), (1, 3), (3, 2), (0, 1)])
def test_a_wrong_shape_is_reported_as_the_file_has_it(run, argument, rows, columns):
    Path("A.mtx").write_text(MATRIX)
    header = f"%%MatrixMarket matrix array real general\n{rows} {columns}\n"
    Path("b.mtx").write_text(header + "1\n" * rows * columns)

    status, _, errors = run(f"solve A.mtx {argument}")

    assert status == 1
    assert f"b.mtx is {rows} x {columns}; expected 2 rows" in errors


@pytest.mark.parametrize("b", ["", "b.mtx"])
def test_a_matrix_that_is_not_square_is_blamed_rather_than_b(run, b):
    scipy.io.mmwrite("A.mtx", np.ones((2, 3)))
    scipy.io.mmwrite("b.mtx", np.ones((2, 1)))

    assert "square" in run(f"solve A.mtx {b}")[2]


@pytest.mark.parametrize("name", ["x", "x.mtx", "x.mtx.gz", "x.mtx.bz2"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "float64"])
def test_what_is_written_can_be_read_again(run, name, dtype):
    values = (np.array([[0, 1], [1, 7]]) / 0.3).astype(dtype)
    np.save("a.npy", values)

    report(run(f"gather a a.npy -o {name} --json"))
    report(run(f"gather x x={name} -o back.npy --json"))
    np.testing.assert_array_equal(np.load("back.npy").astype(dtype), values)


def test_a_negative_number_is_no_option(run):
    report(run("solve --grid 1,1 -4e-3 -o u.npy --json"))
    assert np.load("u.npy").item() == pytest.approx(-1e-3)


def test_solve_finds_ones_for_a_public_matrix(run, shared_data):
    assert report(run("solve --json", shared_data / "mtx/gr_30_30.mtx"))["error"] < 1e-6
    with_b = [shared_data / f"mtx/{name}.mtx" for name in ("sherman1", "sherman1_rhs1")]
    assert report(run("solve --json", *with_b))["outputs"][0]["shape"] == [1000]


def test_a_grid_is_solved_and_plotted(run):
    pytest.importorskip("matplotlib")
    walls = "neumann,robin/1/0=0:robin/1/0=8"

    report(run(f"solve --grid 3,4 0 --boundary {walls} -o u.npy --plot u.png --json"))

    np.testing.assert_allclose(np.load("u.npy"), [[1, 3, 5, 7]] * 3, rtol=1e-6)
    assert len(PIL.Image.open("u.png").getcolors(1 << 20)) > 10
    assert report(run("solve --grid 3,4 1 --sweeps 2 --json"))["residual"] is None


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("solve absent.mtx", "absent.mtx: No such file"),
        ("solve comma.mtx", "line 5 is '2 1 -1,5'"),
        ("solve outside.npz", "cannot read outside.npz"),
        ("solve --grid 4,4 1 --boundary wall", "'wall'; expected periodic"),
        ("im2col pickled.npy -k 1", "cannot read pickled.npy"),
        ("solve --grid 64,64 1 --method gauss_seidel --max-iterations 2", "max_iterations"),
        ("solve --grid 4,4 1 --plot u.doc", "u.doc"),
        ("solve --grid 4,4 1 -o absent/x.npy", "cannot write absent/x.npy"),
        ("solve comma.mtx --spacing 2", "--spacing needs --grid"),
        ("gather 1+)", "column"),
        ("im2col x.npy --kernel big", "--kernel"),
        ("im2col x.npy -k 1 --server 127.0.0.1:0", "127.0.0.1:0"),
    ],
)
def test_a_failure_is_one_line_and_leaves_the_output_as_it_was(run, line, text):
    Path("comma.mtx").write_text(MATRIX.replace("-1.5", "-1,5"))
    np.savez("outside.npz", format="csc", shape=[1, 1], data=[1.0], indices=[2**30], indptr=[0, 1])
    np.save("pickled.npy", np.array([{}]))
    Path("out.npy").write_text("earlier")
    before = sorted(Path().iterdir())

    command, _, rest = line.partition(" ")
    status, output, errors = run(f"{command} -o out.npy {rest}")

    assert status != 0
    assert (output, errors.count("\n")) == ("", 1)
    assert text in errors
    assert sorted(Path().iterdir()) == before
    assert Path("out.npy").read_text() == "earlier"


def test_a_terminal_sees_progress_and_an_interruption_leaves_no_file(server, tmp_path):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
    os.set_blocking(ours, False)

    def shows_a_bar():
        with contextlib.suppress(BlockingIOError):
            return b"solve" in os.read(ours, 4096)

    arguments = ("-m", "headrace", "--server", server.address, *ENDLESS)
    with python(*arguments, stderr=theirs, cwd=tmp_path) as command:
        try:
            wait_until(shows_a_bar)
        finally:
            command.terminate()
    os.close(ours)
    os.close(theirs)

    assert command.returncode == 130
    assert list(tmp_path.iterdir()) == []
