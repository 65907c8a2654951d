import unittest

from server import greeting


class GreetingTest(unittest.TestCase):
    def test_it_greets_by_name(self) -> None:
        self.assertEqual(greeting("/Ada%20L"), "Hello, Ada L!\n")

    def test_it_greets_the_world_by_default(self) -> None:
        self.assertEqual(greeting("/"), "Hello, world!\n")
