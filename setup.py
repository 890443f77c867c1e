"""The package's layout. Its metadata is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    # The experiments live at the top of the repository and are installed inside the package.
    packages=[*find_packages(include=["mscap_tf*"]), "mscap_tf.experiments"],
    package_dir={"mscap_tf.experiments": "experiments"},
    package_data={
        # At any depth, since templates and built-in models are in folders that are not packages.
        "mscap_tf": ["py.typed", *(f"**/*.{each}" for each in "html json md npz tsv txt".split())],
        "mscap_tf.experiments": ["*.flags", "voices/*", "critic/*"],
    },
    include_package_data=False,  # Or the file list of an earlier build would count too.
)
