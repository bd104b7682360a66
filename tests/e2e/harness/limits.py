"""Cgroups with limits, in whichever version has the controller."""

from pathlib import Path

from .cgroups import Cgroups, mounted


def _hierarchy_of(controller):
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, folder, kind, options, *_ = line.split()
        if kind == "cgroup" and controller in options.split(","):
            return Path(folder)
    return None


class Controlled(Cgroups):
    """Every cgroup that it makes has the controller."""

    def __init__(self, controller):
        self.controller = controller
        self.is_unified = not _hierarchy_of(controller)
        super().__init__(_hierarchy_of(controller) or mounted("cgroup2"))

    def make(self, path):
        folder = super().make(path)
        for parent in reversed(folder.parents):
            if self.is_unified and parent.is_relative_to(self.hierarchy):
                (parent / "cgroup.subtree_control").write_text(f"+{self.controller}")
        return folder

    def limit_cpu(self, folder, quota, period=100_000):
        """Returns the settings that a saved run should then have."""
        if self.is_unified:
            settings = {"cpu.max": f"{quota} {period}"}
        else:
            settings = {"cpu.cfs_period_us": period, "cpu.cfs_quota_us": quota}
        for name, value in settings.items():
            (folder / name).write_text(str(value))
        return settings
