"""Expanding a xacro file with the xacro library, without ROS, and without letting the file run code."""

import ast
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any
from unittest.mock import patch
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import xacro
from xacro import substitution_args

from kinemime.robots.robot.urdf_shapes import ros_folders
from kinemime.robots.robot.urdf_values import UrdfError

# Python's internals are reached through these, and through names that start with an underscore.
_INTERNALS = ("gi_frame", "gi_code", "cr_frame", "cr_code", "ag_frame", "ag_code")
_LOCK = Lock()  # the library keeps its state in globals


def expand_xacro(path: Path) -> Element:
    """The expanded document, with every argument at its default."""
    evaluate = partial(_evaluate, xacro.safe_eval)
    with _LOCK, ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))
        stack.enter_context(patch.object(xacro, "safe_eval", evaluate))
        stack.enter_context(patch.object(substitution_args, "_eval_find", partial(_find_package, path)))
        stack.enter_context(patch.object(substitution_args, "eval", partial(_evaluate, _without_builtins), create=True))
        stack.enter_context(patch.dict(substitution_args._eval_dict, find=partial(_find_package, path)))
        # `vars` would hand out the attributes that `_evaluate` refuses.
        stack.enter_context(patch.dict(xacro._global_symbols["python"], vars=None))
        try:
            return ElementTree.fromstring(xacro.process_file(str(path)).toxml())
        except Exception as error:  # an expression can raise anything
            cause = " ".join(str(error).split())[:300]
            raise UrdfError(
                f"its xacro macros cannot be expanded ({cause}). Give the robot's top file, with a default for each "
                "argument, and name the folder above any other package in ROS_PACKAGE_PATH."
            ) from None


def _evaluate(evaluator: Callable[..., Any], expression: str, *symbols: Any) -> Any:
    """The library's own check misses what stands inside a lambda or a comprehension."""
    for node in ast.walk(ast.parse(expression.strip(), mode="eval")):
        if isinstance(node, ast.Attribute) and (node.attr.startswith("_") or node.attr in _INTERNALS):
            raise ValueError(f"an expression may not use .{node.attr}")
        if isinstance(node, ast.Name) and node.id.startswith("__"):
            raise ValueError(f"an expression may not use {node.id}")
    return evaluator(expression, *symbols)


def _without_builtins(expression: str, _globals: dict, symbols: Any) -> Any:
    """For `$(eval ...)`, which the library runs with all of Python's built-in functions."""
    harmless = {function.__name__: function for function in (abs, bool, float, int, len, max, min, round, str)}
    return eval(expression.strip(), {"__builtins__": harmless}, symbols)


def _find_package(path: Path, package: str) -> str:
    """`$(find package)`: a folder above the file, one beside such a folder, or one in ROS's folders."""
    above = list(path.resolve().parents)
    candidates = [folder for folder in above if _package_name(folder) == package]
    candidates += [folder / package for folder in (*above, *ros_folders())]
    for folder in candidates:
        if folder.is_dir():
            return os.fspath(folder)
    raise FileNotFoundError(f"the package {package} is not there")


def _package_name(folder: Path) -> str:
    """A download's folder is often named otherwise than the package in it."""
    manifest = folder / "package.xml"
    return ElementTree.parse(manifest).findtext("name", "").strip() if manifest.is_file() else folder.name
