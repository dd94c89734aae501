"""Device memory through hip-python."""

from array import array
from typing import Any

from hip import hip


def ok(returned: tuple[Any, ...]) -> Any:
    """hip-python returns the error first, then any results."""
    error, *results = returned
    assert error == hip.hipError_t.hipSuccess, error
    return results[0] if results else None


class Integers:
    """An array on the device. `dtype` and `data_ptr` are all that Triton asks of a tensor."""

    dtype = "int32"

    def __init__(self, values: list[int]) -> None:
        self.size = 4 * len(values)
        self.memory = ok(hip.hipMalloc(self.size))
        ok(hip.hipMemcpy(self.memory, array("i", values), self.size, hip.hipMemcpyKind.hipMemcpyHostToDevice))

    def data_ptr(self) -> int:
        return int(self.memory)

    def take(self) -> list[int]:
        """Reads the values and zeroes them, so that the next kernel has to write its own."""
        values = array("i", bytes(self.size))
        ok(hip.hipMemcpy(values, self.memory, self.size, hip.hipMemcpyKind.hipMemcpyDeviceToHost))
        ok(hip.hipMemset(self.memory, 0, self.size))
        return values.tolist()
