"""Removing a folder that a test has had its way with."""

from __future__ import annotations

import os
import stat


def remove_folder(folder: str) -> None:
    """Also if the test has taken its own permissions away."""
    if os.path.islink(folder):  # the test has replaced it, and where that leads is not ours
        os.unlink(folder)
    if not os.path.isdir(folder):
        return
    try:
        for name in os.listdir(folder):
            os.unlink(os.path.join(folder, name))
        os.rmdir(folder)
        return
    except OSError:
        # Most folders are flat, and have been spared this import.
        import shutil

    shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder):
        _open_up(folder)
        shutil.rmtree(folder, ignore_errors=True)


def _open_up(folder: str) -> None:
    try:
        os.chmod(folder, stat.S_IRWXU)
        subfolders = [entry.path for entry in os.scandir(folder) if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return  # not ours, such as what a container wrote
    for subfolder in subfolders:
        _open_up(subfolder)
