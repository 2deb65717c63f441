"""Which tests run when. Each entry is a file or a folder below tests/. A slow test is in neither tier."""

# Outside the quick tier, which keeps each subject's main cases on real CMake, CTest and Paddle ranks.
THOROUGH = (
    "adopt/test_adopt.py",
    "adopt/test_from_build.py",
    "calls/test_generated_on_ranks.py",
    "calls/test_paddle_ranks.py",
    "calls/test_torch_ranks.py",
    "checks",
    "cmake/test_package.py",
    "debugger",
    "docs/test_walkthroughs.py",
    "drive",
    "forkserver/test_pool.py",
    "frameworks",
    "own_ranks",
    "parity/test_suite.py",
    "pytest_plugin",
    "rank/test_pytest_coverage.py",
    "report/test_agreement.py",
    "report/test_page.py",
    "report/test_plain.py",
    "resources/test_devices.py",
    "resources/test_own_devices.py",
    "resources/test_real_gpu.py",
    "resources/test_shortage.py",
    "schedule/test_project_resources.py",
    "schedule/test_shards.py",
    "strict/test_on_ranks.py",
    "supervisor/programs",
    "supervisor/test_ctests_meaning.py",
    "supervisor/test_hints.py",
)
# What depends on the build of Python or of NumPy.
RUNNER = ("checks/allreduce", "forkserver", "rank", "supervisor", "test_testing.py")
# Within those, what depends on the compiler instead.
COMPILED = tuple(f"supervisor/programs/test_{name}.py" for name in ("crashes", "reporters", "sanitizers"))
