"""The two style classifiers that give the cls2 and cls5 columns."""
