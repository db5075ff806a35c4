import os

import hypothesis

# An example may have to compile a kernel, so none has a deadline.
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100 if os.environ.get("SEGFOLD_TEST_LONG") == "1" else 20,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")
