extern "C" int report();

int main() { return report(); }
