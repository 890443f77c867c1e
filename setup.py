"""The package's layout. Its metadata is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    # The flagfiles live at the top of the repository and are installed inside the package.
    packages=[*find_packages(include=["mscap_tf*"]), "mscap_tf.experiments"],
    package_dir={"mscap_tf.experiments": "experiments"},
    package_data={"": ["py.typed", "*.flags", "*.html", "*.txt"], "mscap_tf": ["shipped/*"]},
)
