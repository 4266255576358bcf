"""The file tasks of files.go, for Luigi: luigi_files.py TASKS WORKERS."""

import multiprocessing
import sys

import luigi


class FileTask(luigi.Task):
    n = luigi.IntParameter()

    def output(self) -> luigi.LocalTarget:
        return luigi.LocalTarget(f"out/{self.n % 100}/{self.n}")

    def run(self) -> None:
        with self.output().open("w") as file:
            file.write(f"{self.n}\n")


if __name__ == "__main__":
    multiprocessing.set_start_method("fork")  # the quickest, and the default before Python 3.14
    tasks = [FileTask(n) for n in range(int(sys.argv[1]))]
    done = luigi.build(tasks, workers=int(sys.argv[2]), local_scheduler=True, log_level="ERROR")
    sys.exit(0 if done else 1)
