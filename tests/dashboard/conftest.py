from tests.support.shopfloor import shop as shop
from tests.support.till import till as till
