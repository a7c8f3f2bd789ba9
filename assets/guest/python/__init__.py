"""What `hookcage build` adds to the interpreter of each Python hook, as the package `_hookcage`."""
