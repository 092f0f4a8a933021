"""A program to profile, whose workers upload 400 times and start and end as its arguments say."""

import ctypes
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor


def upload(count):
    driver = ctypes.CDLL(os.environ["MEMSTRAT_CUPTI"])
    driver.driver_start()
    for _ in range(count):
        driver.driver_upload(ctypes.c_uint64(1 << 30), bytes(64), ctypes.c_size_t(64))


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    if sys.argv[2] == "pool":
        with context.Pool(2) as pool:
            pool.map(upload, [100] * 4)
    elif sys.argv[2] == "executor":
        with ProcessPoolExecutor(2, context) as executor:
            list(executor.map(upload, [100] * 4))
    else:
        workers = [context.Process(target=upload, args=(200,)) for _ in range(2)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
