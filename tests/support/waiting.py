import time


def wait_until(condition, what=None, timeout=90, every=0.1):
    """Gives the condition's first true value. The timeout only guards against a hang."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or condition}")
        time.sleep(every)
    return value
