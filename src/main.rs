fn main() {
    hloc::commands::main()
}
