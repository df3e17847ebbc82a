load("@rules_python//python:py_binary.bzl", "py_binary")
load("@rules_python//python:py_library.bzl", "py_library")
load("@rules_python//python:py_test.bzl", "py_test")

TESTS = glob(["tests/**/test_*.py"])

SCRIPTS = glob([
    "benchmarks/*.py",
    "examples/*.py",
])

py_library(
    name = "library",
    srcs = glob(["cyclekeras/**/*.py"]),
    data = ["cyclekeras/py.typed"] + glob(["cyclekeras/**/*.html"]),
    imports = ["."],
    visibility = ["//visibility:public"],
)

py_binary(
    name = "command",
    srcs = ["cyclekeras/__main__.py"],
    main = "cyclekeras/__main__.py",
    deps = [":library"],
)

py_library(
    name = "script_library",
    srcs = SCRIPTS + glob(["benchmarks/*/*.py"]),
    imports = ["benchmarks"],
    deps = [":library"],
)

[
    py_binary(
        name = script.removesuffix(".py"),
        srcs = [script],
        deps = [":script_library"],
    )
    for script in SCRIPTS
]

py_library(
    name = "test_support",
    testonly = True,
    srcs = glob(
        ["tests/**/*.py"],
        exclude = TESTS,
    ),
    data = [
        "BUILD",
        "LICENSE",
        "pyproject.toml",
    ] + glob(
        [
            "*.md",
            "docs/**",
            "tests/**",
        ],
        exclude = [
            "tests/**/*.py",
            "tests/**/*.pyc",
        ],
    ),
    deps = [":script_library"],
)

[
    py_test(
        name = test.removesuffix(".py"),
        size = "large",
        srcs = [
            "tests/bazel_main.py",
            test,
        ],
        args = [test],
        main = "tests/bazel_main.py",
        deps = [":test_support"],
    )
    for test in TESTS
]
