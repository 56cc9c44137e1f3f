"""The three outside theories of examples/, each as it is and with an error planted in its formula.

    python benchmarks/outside_theories.py [NAME ...] [--seed 0] [--workers 1] [--store FILE]

The report of each run is written under build/outside.
"""

import argparse
import time
from pathlib import Path

from slopecheck.verify import Runner, load_claims, run_claims, write_report

EXAMPLES, BUILD = Path(__file__).parents[1] / "examples", Path("build/outside")
PLANTED = {
    "ridgeless": ('k^-a))^2, k, 1, oo)",', 'k^-a)), k, 1, oo)",'),  # the bias loses its square
    "sketched_regression": ("exp(-2*N*k^-a)", "exp(-2*N*k^(-a/2))"),  # a deviation in place of a variance
    "random_features": ("r^(-(2*a + 2*b - 1)/(2*a))", "r^(-(a + 2*b - 1)/(2*a))"),  # a lost factor of 2
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(PLANTED))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--store", default=BUILD / "trials.sqlite")
    options = parser.parse_args()
    BUILD.mkdir(parents=True, exist_ok=True)
    with Runner(options.workers, options.store) as runner:
        for name in options.names:
            text, (right, wrong) = (EXAMPLES / f"{name}.py").read_text(), PLANTED[name]
            assert text.count(right) == 1
            for version, source in {"as it is": text, "planted": text.replace(right, wrong)}.items():
                (path := BUILD / f"{name}.py").write_text(source)
                start = time.process_time()
                results = run_claims(load_claims(path), seed=options.seed, runner=runner)
                print(f"{name}, {version}: {time.process_time() - start:.0f} s of processor time in this process")
                for claim in results.claims:
                    numbers = [(each.predicted, each.interval) for each in (claim, *claim.links) if each.interval]
                    print(
                        f"  {claim.id}: {claim.status}",
                        *(f"{p:.4g} [{a:.4g}, {b:.4g}]" for p, (a, b) in numbers),
                        flush=True,
                    )
                if source == text:
                    write_report(results, BUILD / name)


if __name__ == "__main__":
    main()
