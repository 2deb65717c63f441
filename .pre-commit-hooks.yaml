- id: gen-tests
  name: test lists and their CMake agree
  description: Fails on a mistake in a testslist.csv, and on a CMakeLists.txt that says otherwise than its list.
  entry: gen-tests --check
  language: python
  pass_filenames: false
  # Deleting a test file breaks its row, and pre-commit does not count deleted files as changes.
  always_run: true
  # Warnings about files without a row are shown on a pass too.
  verbose: true
