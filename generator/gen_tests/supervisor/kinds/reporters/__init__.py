"""The cases of Catch2, doctest and Boost.Test, from the file that their own reporter writes for each rank."""
