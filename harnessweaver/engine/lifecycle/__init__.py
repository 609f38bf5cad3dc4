"""Starting, advancing and ending runs, and the objects that an app's code is given."""
