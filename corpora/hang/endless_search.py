"""A search loop whose step has become zero."""


def search(step):
    size = 0
    while size < 1024:
        size += step
search(1 // 2)
