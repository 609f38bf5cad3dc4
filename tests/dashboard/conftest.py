from tests.support.shopfloor import shop as shop
