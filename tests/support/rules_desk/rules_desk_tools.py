def done(**arguments):
    return "done"
