"""The image that compiles Rust for Windows and runs it under Wine."""

from bugquarry.errors import DockerError
from bugquarry.progress import AttemptLog
from bugquarry.templates import render
from bugquarry.text import resource
from envbuilder.docker.base import base_recipe
from envbuilder.docker.client import DockerClient
from envbuilder.docker.images import ImageBuilder
from envbuilder.docker.recipe import Layer
from envbuilder.docker.system_packages import system_layer
from envbuilder.languages.rust.layers import tools

FOLDER = "/opt/winbench"
TARGET = "x86_64-pc-windows-gnu"
WINDOWS_SYS = "0.59.0"
MODULES = (
    "Foundation",
    "Globalization",
    "Security",
    "Storage::FileSystem",
    "UI::Shell",
    "System::Console",
    "System::Diagnostics::Debug",
    "System::Diagnostics::ToolHelp",
    "System::Environment",
    "System::IO",
    "System::JobObjects",
    "System::Kernel",
    "System::LibraryLoader",
    "System::Memory",
    "System::Performance",
    "System::Pipes",
    "System::ProcessStatus",
    "System::Registry",
    "System::SystemInformation",
    "System::SystemServices",
    "System::Threading",
    "System::Time",
    "System::WindowsProgramming",
)
"""Those of `windows_sys::Win32` that are compiled."""
_PACKAGES = (
    "cargo",
    "rustc",
    "rust-clippy",
    "libstd-rust-dev-windows",
    "gcc-mingw-w64-x86-64-win32",
    "wine",
    "wine64",
)


def ensure_image(docker: DockerClient) -> str:
    """Build the image unless it is there already, and return its name."""
    if docker.platform != "linux/amd64":
        raise DockerError(
            f"winbench runs x86-64 programs under Wine, and this engine runs {docker.platform}. "
            "Use a linux/amd64 engine."
        )
    values = {"folder": FOLDER, "target": TARGET}
    wine = Layer(
        name="wine",
        script=render("winbench", "wine.sh.j2", **values),
        folders=(FOLDER,),
        variables={
            "LANG": "C.UTF-8",
            "WINEPREFIX": f"{FOLDER}/prefix",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml=;winemenubuilder.exe=",
        },
    )
    script = render(
        "winbench",
        "crates.sh.j2",
        windows_sys=WINDOWS_SYS,
        modules=MODULES,
        support=resource("winbench", "support.rs"),
        **values,
    )
    crates = Layer(name="winbench", script=script, folders=(FOLDER,))
    recipe = base_recipe(docker).adding(tools(), system_layer(_PACKAGES), wine, crates)
    with docker.translating_errors():
        return ImageBuilder(docker, "winbench", None, AttemptLog("winbench")).build(recipe)
