import os
import sys
from pathlib import Path

import pandas as pd
import pytest

from gpuimb.files import replacing, replacing_all
from gpuimb.io.formulas import spreadsheet_safe

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions and links")


def test_formulas_stay_text_in_a_spreadsheet():
    cells = ["=1+1", " @x", "-a", "a=b", None]
    frame = pd.DataFrame({"=name": cells, "gain": -1.0, "kind": pd.Categorical(["+k"] * 5)})
    before = frame.copy()
    lines = spreadsheet_safe(frame).to_csv(index=False).splitlines()
    assert lines == ["'=name,gain,kind", *(f"{cell},-1.0,'+k" for cell in ("'=1+1", "' @x", "'-a", "a=b", ""))]
    pd.testing.assert_frame_equal(frame, before)


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_file_keeps_its_permissions_and_is_private_meanwhile(tmp_path, mode):
    path = tmp_path / "a.csv"
    path.write_text("old")
    path.chmod(mode)
    with replacing(path) as scratch:
        scratch.write_text("new")
        assert scratch.stat().st_mode & 0o077 == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)


def test_a_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "plain").write_text("")
    with replacing(tmp_path / "a.csv") as scratch:
        scratch.write_text("new")
    assert (tmp_path / "a.csv").stat().st_mode == (tmp_path / "plain").stat().st_mode


@posix
@pytest.mark.parametrize("exists", [True, False])
def test_a_link_is_written_through(tmp_path, exists):
    target = tmp_path / "store" / "v1"
    target.parent.mkdir()
    if exists:
        target.write_text("old")
    (tmp_path / "a.csv").symlink_to("store/v1")
    with replacing(tmp_path / "a.csv") as scratch:
        assert scratch.suffix == ".csv"
        scratch.write_text("new")
    assert (tmp_path / "a.csv").is_symlink()
    assert target.read_text() == "new"


@posix
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not an ordinary file"), replacing(tmp_path / "pipe"):
        pass
    assert (tmp_path / "pipe").is_fifo()


def test_an_interrupt_among_the_renames_leaves_a_whole_set(tmp_path, monkeypatch):
    def rename_then_interrupt(scratch, target):
        monkeypatch.undo()
        scratch.replace(target)
        raise KeyboardInterrupt

    def write_all():
        with replacing_all([tmp_path / name for name in "abc"]) as scratches:
            for scratch in scratches:
                scratch.write_text("new")

    monkeypatch.setattr(Path, "replace", rename_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_all()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys("abc", "new")
