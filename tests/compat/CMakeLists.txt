# Filled in along with the generator.
