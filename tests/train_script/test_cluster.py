"""train.py under the launchers and signals of a cluster, as real processes."""

import re
import shutil
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest
from train_runs import (
    SCRIPT,
    TEXT,
    WATCHER,
    arrays,
    flags,
    free_port,
    on_cpus,
    on_loopback,
    refusal,
    steps_in,
    watched,
)

from jaxguide import run_python, start_python, watch_compiles

pytestmark = pytest.mark.skipif(
    sys.platform == "win32", reason="Windows has no collectives and no SIGTERM"
)
ENDLESS = "--steps 1000000 --save-every 1000000"


def held_out(said):
    return [float(x) for x in re.findall(r"held_out_loss (\S+)", said)]


def wait_for(words, child):
    deadline = time.monotonic() + 300
    while words not in child.output:
        assert child.process.poll() is None and time.monotonic() < deadline, (
            child.output
        )
        time.sleep(0.05)


def test_two_processes_start_and_resume_a_run_as_one_process_does(
    script, folder, capsys
):
    (folder / "우리 글.txt").write_bytes(
        TEXT.encode() + str(list(range(100, 124))).encode()
    )
    assert len(script.load_data(script.parse_options(flags("any")))[1]) % 2
    short = "--steps 4 --save-every 2"
    with watch_compiles() as compiles:
        alone = script.train(script.parse_options(flags("alone", short)))
    scores = held_out(capsys.readouterr().out)
    assert sum("train_step" in name for name in compiles.names) == 1
    shutil.copytree("alone", "handed over", ignore=shutil.ignore_patterns("4"))

    port = free_port()
    env = on_loopback(port, WORLD_SIZE="2", MASTER_ADDR="127.0.0.1", MASTER_PORT=port)
    both = watched(
        flags("together", short),
        flags("handed over", f"{short} --accumulate 2 --remat --shard"),
    )
    with ExitStack() as stack:
        job = [
            stack.enter_context(
                start_python(*both, env={**env, "RANK": rank, "LOCAL_RANK": rank})
            )
            for rank in "01"
        ]
        for child in job:
            child.wait(600)
        said = [child.output for child in job]

    assert "2 cpu device(s), 0 of 4" in said[0] and "2 cpu device(s), 2 of 4" in said[0]
    assert held_out(said[0])[:3] == pytest.approx(scores, abs=2e-3)
    assert "steps done" not in said[1] and "held_out_loss" not in said[1]
    mine, yours = (set(re.findall(r"batch (\d+)", text)) for text in said)
    assert len(mine) == len(yours) and len(mine & yours) == 1  # an odd held-out row
    assert len(list(folder.glob("together/tensorboard/*"))) == 1

    for out in ("together", "handed over"):
        found = arrays(script.train(script.parse_options(flags(out, short))))
        for name, expected in arrays(alone).items():
            # Attention ignores the keys' bias. Adam scales its rounding noise up.
            if not re.search(r"^\['model'\].*qkv.*bias", name):
                np.testing.assert_allclose(
                    found[name], expected, atol=1e-4, err_msg=name
                )


def test_half_of_a_clusters_variables_get_a_sentence(script, folder, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.delenv("MASTER_ADDR", raising=False)
    assert "MASTER_ADDR" in refusal(script, flags("run"), folder)


def test_a_second_job_is_refused_and_sigterm_saves(script, folder):
    with start_python(SCRIPT, *flags("run", ENDLESS), env=on_cpus(1)) as job:
        wait_for("step     1", job)
        with pytest.raises(SystemExit, match="Another job is training in run"):
            script.main(flags("run", ENDLESS))
        job.process.terminate()
        assert job.wait(check=False) == 143
        (step,) = re.findall(r"Saved step (\d+) after SIGTERM", job.output)
    assert steps_in(folder / "run") == [step]
    script.load_model("run")  # though that checkpoint has no held-out loss

    more = f"--steps {int(step) + 1} --new-schedule"
    script.main(flags("run", more))
    assert str(int(step) + 1) in steps_in(folder / "run")


def test_srun_makes_one_job_and_one_tasks_sigterm_stops_it_all(folder):
    port = free_port()
    env = on_loopback(
        port,
        JAX_COORDINATOR_PORT=port,
        SLURM_JOB_ID="7",
        SLURM_STEP_NODELIST="127.0.0.1",
        SLURM_NTASKS="2",
        CUDA_VISIBLE_DEVICES="0",
    )
    with ExitStack() as stack:
        tasks = [
            stack.enter_context(
                start_python(
                    *watched(flags("run", ENDLESS)),
                    env=env | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank},
                )
            )
            for rank in "01"
        ]
        wait_for("step     1", tasks[0])
        tasks[1].process.terminate()
        assert [task.wait(check=False) for task in tasks] == [143, 143]
        said = tasks[0].output
    assert "2 cpu device(s)" in said
    assert steps_in(folder / "run") == re.findall(r"Saved step (\d+)", said) != []


@pytest.mark.torch
def test_torchrun_starts_one_job(folder):
    (folder / "watched.py").write_text(WATCHER, encoding="utf-8")
    port = free_port()
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-port {port}"
    ended = run_python(
        *f"{launch} --master-addr 127.0.0.1 watched.py".split(),
        *watched(flags("run", "--steps 2"))[2:],
        env=on_loopback(61440 + (int(port) + 1) % 4096),
        timeout=300,
    )
    assert "2 cpu device(s)" in ended.stdout and steps_in(folder / "run") == ["2"]


@pytest.mark.parametrize(
    "env, gpus",
    [
        ({"CUDA_VISIBLE_DEVICES": "3"}, [0]),  # --gpus-per-task=1
        ({"CUDA_VISIBLE_DEVICES": "2,3", "SLURM_GPUS_PER_TASK": "2"}, [0, 1]),
        ({"CUDA_VISIBLE_DEVICES": "0,1,2", "SLURM_STEP_NUM_NODES": "4"}, [0, 1, 2]),
        ({"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, None),  # JAX takes SLURM_LOCALID's
    ],
)
def test_each_slurm_task_takes_its_own_gpus(script, env, gpus):
    srun = {"SLURM_STEP_NODELIST": "a", "SLURM_NTASKS": "4", "SLURM_LOCALID": "1"}
    assert script.cluster(srun | env)["local_device_ids"] == gpus


def test_a_command_that_srun_did_not_start_runs_alone(script):
    assert script.cluster({"SLURM_NTASKS": "4"}) is None
    shell = {"SLURM_STEP_NODELIST": "a", "SLURM_STEP_NUM_TASKS": "1"}
    assert script.cluster(shell | {"SLURM_NTASKS": "4"}) is None
