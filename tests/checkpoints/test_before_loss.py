"""Which checkpoint gets a loss back and keeps the good work before it."""

import pytest
from support import repository, write

WORK, RESET, WRECK = "git commit -q --allow-empty -m work", "git reset -q --soft @~", "rm -r src"


@pytest.mark.parametrize(
    ("lines", "label"),
    [
        ([WORK, WRECK, "touch later"], WRECK),
        ([WORK, "touch kept", RESET, WRECK], RESET),
        ([WORK, RESET, "touch kept", WRECK], WRECK),
        ([WORK, WRECK, "touch later", WORK, RESET], WRECK),
        ([WORK, "rm src/[0-2]?", "rm src/[3-5]?"], "agent"),
    ],
)
def test_it_is_the_one_before_the_latest_losses(project, workspace, lines, label):
    for number in range(60):
        write(workspace / f"src/{number:02}", f"lost {number}")
        write(workspace / f"docs/{number:02}", f"kept {number}")
    repository(workspace)
    with project.run() as step:
        for line in lines:
            step(line)
            project.sh(line)
    history = project.history
    assert history.before_loss(history.find()).label == label


@pytest.mark.parametrize(
    "loss", [[WRECK], [RESET], ["rm src/0?", "rm src/[1-3]?", "rm src/[4-5]?"], ["rm -rf .git"]]
)
def test_without_hooks_it_is_the_last_that_settled_before_the_loss(project, workspace, loss):
    for number in range(60):
        write(workspace / f"src/{number:02}", f"lost {number}")
    repository(workspace)
    store = project.store()
    start, settled = store.take("start", "bash", run="abc123"), []
    for line in [WORK, "touch kept", *loss, "touch later"]:
        project.sh(line)
        settled.append(store.take("settled", "", run="abc123", base=start))
    assert project.history.before_loss(start) == settled[1]
