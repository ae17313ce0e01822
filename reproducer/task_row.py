"""A verified fix as a row of a release."""

import re

from bugquarry.git import Tree
from bugquarry.patches import measure
from bugquarry.records import Candidate, Task
from envbuilder import recipe
from envbuilder.testrun import eval_script
from reproducer.drafts import Proved

_LICENSE_FILE = re.compile(r"(?i)(licen[cs]e|copying|unlicense)([-_.][\w.-]+)?")
_LICENSES = {
    "AGPL-3.0": r"^.{0,200}GNU AFFERO GENERAL PUBLIC LICENSE",
    "LGPL-3.0": r"^.{0,200}GNU LESSER GENERAL PUBLIC LICENSE Version 3",
    "LGPL-2.1": r"^.{0,200}GNU LESSER GENERAL PUBLIC LICENSE Version 2",
    "GPL-3.0": r"GNU GENERAL PUBLIC LICENSE Version 3",
    "GPL-2.0": r"GNU GENERAL PUBLIC LICENSE Version 2",
    "MPL-2.0": r"Mozilla Public License,? [Vv]ersion 2\.0",
    "Apache-2.0": r"Apache License,? Version 2\.0",
    "MIT": r"Permission is hereby granted, free of charge|^(The )?MIT License",
    "BSD-3-Clause": r"Redistribution and use in source and binary forms.*endorse or promote",
    "BSD-2-Clause": r"Redistribution and use in source and binary forms",
    "ISC": r"Permission to use, copy, modify, and(/or)? distribute this software for any",
    "Unlicense": r"free and unencumbered software released into the public domain",
}


def task_row(candidate: Candidate, proved: Proved) -> Task:
    fix, environment, trial = proved.fix, proved.environment, proved.trial
    proof, change = trial.proof, fix.split.change
    size = measure(fix.patch)
    shared = candidate.model_dump(include=set(Task.model_fields) - {"merged_at", "dockerfile"})
    return Task(
        **shared,
        patch=fix.patch,
        test_patch=fix.test_patch,
        FAIL_TO_PASS=list(proof.fail_to_pass),
        PASS_TO_PASS=list(proof.pass_to_pass),
        version=f"{change.fix.date:%Y.%m}",
        created_at=f"{change.fix.date:%Y-%m-%dT%H:%M:%SZ}",
        merged_at=candidate.merged_at or change.fix.date,
        environment_setup_commit=environment.setup_commit,
        image=environment.image,
        image_name=environment.image,
        eval_script=eval_script(trial.graded_job, fix.language.driver),
        dockerfile=recipe.render(environment.recipe),
        failure_kind=proof.failure_kind,
        test_origin=proved.origin,
        license=license_of(change.base),
        patch_files=size.files,
        patch_hunks=size.hunks,
        patch_lines=size.lines,
        test_patch_lines=measure(fix.test_patch).lines,
    )


def license_of(tree: Tree) -> str | None:
    """The SPDX id of each licence file at the top of the repository that we recognise."""
    texts = (" ".join(tree.read(p).split()) for p in tree.paths if _LICENSE_FILE.fullmatch(p))
    found = {next((n for n, sign in _LICENSES.items() if re.search(sign, t)), "") for t in texts}
    return " OR ".join(sorted(found - {""})) or None
